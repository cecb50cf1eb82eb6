"""Code shared by the models: input, arc-hybrid transitions, layers, optimisers, training and run directories."""

import os

# By default, OpenBLAS starts one thread per core of the node when NumPy is imported. See runtime/threads.py.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
