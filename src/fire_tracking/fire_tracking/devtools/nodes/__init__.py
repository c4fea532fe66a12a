"""The nodes of the simulator, the replay, the benchmarks and the demo."""

import fire_perception.nodes  # noqa: F401  It must load before NumPy does.
