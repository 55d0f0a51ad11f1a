"""A clean run's calls: the file, the noise in them, and their replay."""
