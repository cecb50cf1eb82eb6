"""Progress output: a bar if stderr is a terminal, otherwise periodic log lines."""

import logging
import sys
import time
from typing import Self

from lmcore.runtime.logs import ProgressBar, logger

BAR_DELAY, LOG_INTERVAL = 1, 60  # seconds


class Progress:
    """A context manager that reports progress, unless the `lmcore` logger's level is above INFO.

    Args:
        title: The name of the task, such as "epoch 1".
        total: The number of items in the task.
        unit: The plural name of the items, such as "batches".
        initial: The number of items already completed.
        enabled: False suppresses all output.
    """

    def __init__(self, title: str, total: int, unit: str, initial: int = 0, enabled: bool = True) -> None:
        self._title, self._total, self._unit, self._completed = title, total, unit, initial
        self._logs_lines, self._last_log_time = enabled and not sys.stderr.isatty(), time.monotonic()
        hide_bar = not (enabled and sys.stderr.isatty() and logger.isEnabledFor(logging.INFO))
        self._bar = ProgressBar(
            desc=title, total=total, initial=initial, unit=f" {unit}", leave=False, delay=BAR_DELAY, disable=hide_bar
        )

    def advance(self, count: int = 1, suffix: str = "") -> None:
        """Record `count` more completed items, and show `suffix` after the total."""
        self._completed += count
        self._bar.set_postfix_str(suffix, refresh=False)
        self._bar.update(count)
        if self._logs_lines and time.monotonic() - self._last_log_time > LOG_INTERVAL:
            self._last_log_time = time.monotonic()
            line = f"{self._title}: {self._completed:,} of {self._total:,} {self._unit}"
            logger.info(f"{line}, {suffix}" if suffix else line)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self._bar.close()
