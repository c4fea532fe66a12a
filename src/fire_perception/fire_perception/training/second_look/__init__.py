"""Training the second look."""
