"""Seeded flights over a burning forest, with their truth."""
