"""A job for a scheduler: its exit code is all that it says."""

import plain

plain.converse()
