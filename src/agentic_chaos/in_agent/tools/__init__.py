"""Makes calls of the user's functions that a model calls by name, with no wrapper in their code."""
