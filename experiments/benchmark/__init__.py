"""Speed and memory benchmarks, compared with PyTorch and with the matrix-multiplication roofline."""

import lmcore  # noqa: F401 - sets the BLAS thread count before NumPy is imported
