"""The outside world in, observations out."""
