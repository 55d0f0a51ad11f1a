"""Bug: it prints nothing and exits 0, whether or not it paid."""

from contextlib import suppress

import plain

with suppress(SystemExit):
    plain.converse()
