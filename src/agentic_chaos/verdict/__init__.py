"""Judges a run: a `Trace` in, findings out. Nothing here does I/O or knows a protocol.

- The **baseline** is what the agent does with no fault. A search has one; a real run has none.
- A call is **spoilt** if a fault kept its true reply from the agent, and **made good** if the agent
  got that reply in the end, or did as well without it.
- **Stable output** is the words that every run with no fault prints.
- A **rule** looks for one kind of finding, and yields its **breaches**.
"""
