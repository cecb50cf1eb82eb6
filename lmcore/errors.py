"""Exceptions that end a command with a one-line message and an exit status, without a traceback."""

import difflib
from collections.abc import Sequence


class CommandError(Exception):
    """A failure at run time, such as a non-finite loss."""

    exit_status = 1


class UserError(CommandError):
    """Invalid input or options, detected before any work is done."""

    exit_status = 2


class DivergedError(CommandError):
    """The named `quantity`, such as "the loss", is NaN or infinite."""

    def __init__(self, quantity: str) -> None:
        super().__init__(f"{quantity} is not finite; the last checkpoint is intact; try a lower --rate")


class PausedError(CommandError):
    """Training received a stop signal and saved a checkpoint."""

    def __init__(self, signal_number: int) -> None:
        super().__init__("saved a checkpoint and stopped; run the same command to resume")
        self.exit_status = 128 + signal_number


def format_suggestion(word: str, choices: Sequence[str]) -> str:
    """Return the message suffix "; did you mean X?" for the choice closest to `word`, or "" if none is close."""
    matches = difflib.get_close_matches(word, choices, n=1)
    return f"; did you mean {matches[0]}?" if matches else ""
