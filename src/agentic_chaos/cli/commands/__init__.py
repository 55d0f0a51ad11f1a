"""What each command takes, and what it does."""
