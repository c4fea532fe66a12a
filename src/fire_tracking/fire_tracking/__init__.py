"""From fire and smoke boxes to tracks, places on the ground, and flight."""
