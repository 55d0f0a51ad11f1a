"""One file for each kind of finding. `judge.RULES` lists them."""
