"""ROS 2 shells around the perception stages."""

import os

# Set before NumPy loads. The matrices here are tiny, and a pool of BLAS threads would only spin.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
