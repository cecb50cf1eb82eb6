import logging
import os
import pty
import termios
from contextlib import redirect_stderr

import pytest

from lmcore.runtime import progress

END_MARKER = "<end>"


@pytest.fixture(autouse=True)
def no_delays(monkeypatch):
    monkeypatch.setattr(progress, "LOG_INTERVAL", -1)
    monkeypatch.setattr(progress, "BAR_DELAY", 0)


def capture_progress(is_terminal):
    """Return what `Progress` writes for one of two batches, with a terminal or a pipe as stderr."""
    read_descriptor, write_descriptor = pty.openpty() if is_terminal else os.pipe()
    if is_terminal:
        termios.tcsetwinsize(write_descriptor, (24, 80))
    with os.fdopen(write_descriptor, "w") as stream, redirect_stderr(stream):
        with progress.Progress("epoch 1", 2, "batches") as reporter:
            reporter.advance()
        print(END_MARKER, end="", file=stream, flush=True)  # otherwise the read would block on empty output
        output = b""
        while not output.endswith(END_MARKER.encode()):
            output += os.read(read_descriptor, 9999)
    os.close(read_descriptor)
    return output.decode().removesuffix(END_MARKER)


def test_progress_shows_bar_on_terminal():
    assert "%|" in capture_progress(is_terminal=True)


def test_progress_logs_lines_without_terminal():
    assert capture_progress(is_terminal=False) == "epoch 1: 1 of 2 batches\n"


@pytest.mark.parametrize("is_terminal", [True, False])
def test_progress_is_silent_above_info_level(set_log_level, is_terminal):
    set_log_level(logging.WARNING)
    assert capture_progress(is_terminal) == ""
