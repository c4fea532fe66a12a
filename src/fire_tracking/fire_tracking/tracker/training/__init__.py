"""Training the tracker's temporal correlation network."""
