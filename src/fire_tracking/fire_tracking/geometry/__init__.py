"""Frames of reference, the lens, terrain and triangulation."""
