"""The project's logger. `logging.getLogger("lmcore").setLevel(logging.WARNING)` silences progress output."""

import logging
import sys
import threading
from typing import override

from tqdm import tqdm


class ProgressBar(tqdm):  # type: ignore[misc]
    """A `tqdm` bar with a thread lock.

    The default multiprocessing lock starts a resource tracker: an extra process per rank, which stop signals also hit.
    """

    _lock = threading.RLock()


class _TqdmHandler(logging.Handler):
    """Writes each record to stderr, above any progress bar."""

    @override
    def emit(self, record: logging.LogRecord) -> None:
        ProgressBar.write(self.format(record), file=sys.stderr)
        sys.stderr.flush()


logger = logging.getLogger("lmcore")
logger.setLevel(logger.level or logging.INFO)  # retain a level that was set before this import
logger.addHandler(_TqdmHandler())
logger.propagate = False
