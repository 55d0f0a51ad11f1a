"""Model providers' formats: one dialect each, and the vocabulary that they share."""
