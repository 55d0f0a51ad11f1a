"""One door for each HTTP library."""
