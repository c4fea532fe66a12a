"""The simulator, the benchmarks and the demo. None of it flies."""
