"""What a trial's tools do to its private files and databases."""
