"""Scores against truth, and benchmarks."""
