import signal

# A shell starts a background job with SIGINT ignored, and every child inherits that. The tests that
# press Ctrl-C would then wait for ever.
signal.signal(signal.SIGINT, signal.default_int_handler)
