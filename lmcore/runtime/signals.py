"""Handling of the signals that request a checkpoint and exit: SIGUSR1, SIGTERM and SIGINT."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import FrameType

STOP_SIGNALS = (signal.SIGUSR1, signal.SIGTERM, signal.SIGINT)


class _Interruption(BaseException):
    """Unwinds the block of `StopRequest.allow_interruption`."""


class StopRequest:
    """Records a stop signal: `signal_number` is the last one received, or 0."""

    def __init__(self) -> None:
        self.signal_number = 0
        self._is_interruptible = False

    def _handle_signal(self, signal_number: int, _frame: FrameType | None) -> None:
        self.signal_number = signal_number
        if self._is_interruptible:
            self._is_interruptible = False
            raise _Interruption

    @contextmanager
    def install_handlers(self) -> Iterator[None]:
        """Handle `STOP_SIGNALS` within the block, and restore the previous handlers afterwards."""
        previous_handlers = {number: signal.signal(number, self._handle_signal) for number in STOP_SIGNALS}
        try:
            yield
        finally:
            for number, handler in previous_handlers.items():
                signal.signal(number, handler)

    @contextmanager
    def allow_interruption(self) -> Iterator[None]:
        """Abort the block as soon as a stop signal arrives. Use this for long, repeatable work without side effects."""
        with suppress(_Interruption):
            self._is_interruptible = True
            try:
                yield
            finally:
                self._is_interruptible = False
