import signal

import pytest

# A shell starts a background job with SIGINT ignored, and every child inherits that. The tests that
# press Ctrl-C would then wait for ever.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(wrapper=True, optionalhook=True)
def pytest_xdist_auto_num_workers():
    """One more than the cores, since many tests sit out a timeout."""
    return (yield) + 1
