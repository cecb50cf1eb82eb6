"""Convert raw text to parsed CoNLL-U (thesis section 5.2): clean, split, truecase, tag and parse."""

import lmcore  # noqa: F401 - limits the BLAS thread count before NumPy is imported
