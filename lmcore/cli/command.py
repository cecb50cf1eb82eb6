"""The argument parser and the error handling that every command uses."""

import argparse
import ctypes
import io
import os
import signal
import sys
from collections.abc import Callable, Sequence
from typing import Any, NoReturn, override

from lmcore.errors import CommandError, PausedError, UserError, format_suggestion
from lmcore.runtime.logs import logger


class _HelpFormatter(argparse.ArgumentDefaultsHelpFormatter, argparse.RawDescriptionHelpFormatter):
    @override
    def _get_help_string(self, action: argparse.Action) -> str | None:
        return action.help if action.default is None else super()._get_help_string(action)


class CommandParser(argparse.ArgumentParser):
    """Shows defaults in `--help`. Invalid arguments raise `UserError`, which suggests the closest valid option."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **{"formatter_class": _HelpFormatter, "allow_abbrev": False, **kwargs})
        self._arguments: Sequence[str] = []

    @override
    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        self._arguments = sys.argv[1:] if args is None else args
        return super().parse_known_args(args, namespace)

    @override
    def error(self, message: str) -> NoReturn:
        # argparse reports a misspelt required option as missing, so check for unknown options first.
        known_options = self._option_string_actions
        for name in (argument.split("=")[0] for argument in self._arguments if argument.startswith("--")):
            if name != "--" and name not in known_options:
                raise UserError(f"unknown option {name}{format_suggestion(name, list(known_options))}")
        raise UserError(message)


def build_integer_type(minimum: int) -> Callable[[str], int]:
    """Build an argparse `type` that accepts integers of at least `minimum`."""

    def integer(text: str) -> int:  # argparse prints this name: "invalid integer value"
        if int(text) < minimum:
            raise argparse.ArgumentTypeError(f"must be at least {minimum}, not {text}")
        return int(text)

    return integer


def _silence_cpp_stderr() -> None:
    """Disable `std::cerr`, to which DyNet prints a table of its memory pools before raising an exception."""
    library = ctypes.CDLL(sys.modules["_dynet"].__file__)
    # std::cerr << (std::streambuf*) nullptr sets the stream's badbit.
    library["_ZNSolsEPSt15basic_streambufIcSt11char_traitsIcEE"](library["_ZSt4cerr"], None)


def run_command(main: Callable[[], object]) -> None:
    """Call `main` with UTF-8 output, and convert expected failures to a one-line message and an exit status."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    if "_dynet" in sys.modules:
        _silence_cpp_stderr()
    try:
        main()
        sys.stdout.flush()
    except CommandError as error:
        logger.error(str(error) if isinstance(error, PausedError) else f"error: {error}")
        sys.exit(error.exit_status)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # otherwise the flush at exit raises again
    except OSError as error:
        logger.error(f"error: {error}")
        sys.exit(1)
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and "memory allocation failed" not in str(error):  # DyNet's message
            raise
        logger.error(f"error: out of memory: {error}; use smaller sizes, or request more memory")
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
