"""Tracks, masks and a pose in; sightings on the ground out."""
