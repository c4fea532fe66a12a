"""A stronger classifier's opinion of what the detector found, from full-resolution crops."""
