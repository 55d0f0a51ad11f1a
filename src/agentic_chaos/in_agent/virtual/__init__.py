"""Virtual time: a clock that jumps over injected waits and the backoff that follows a fault.

A *drive* is such a wait. While one lasts and every thread is *parked* in a wait that we know,
the clock jumps to the earliest deadline of any thread, and that thread acts. So the program does
what it would have done in real time, in the same order, only without the waiting.
"""
