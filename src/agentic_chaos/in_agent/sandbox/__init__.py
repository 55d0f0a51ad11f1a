"""The sandbox's own processes, on Linux. `process.sandbox` directs them."""
