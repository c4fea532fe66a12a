"""Recordings, cards, bags, logs, calibration, terrain, zones and settings files."""
