"""Run a command, and kill its whole process tree if the runner dies or the command fails.

Usage: python -I -S supervisor.py RUNNER_PID COMMAND...

It starts once for each stage, so it imports only the standard library.
"""

import contextlib
import ctypes
import os
import signal
import subprocess
import sys
from pathlib import Path

PR_SET_PDEATHSIG, PR_SET_CHILD_SUBREAPER = 1, 36  # options of prctl(2)
RUNNER_DEATH_SIGNAL = signal.SIGUSR2
FORWARDED_SIGNALS = {signal.SIGUSR1, signal.SIGTERM, signal.SIGINT}


def _set_process_option(option: int, value: int) -> None:
    ctypes.CDLL(None).prctl(option, ctypes.c_ulong(value))


def _kill_descendants() -> None:
    """Kill children until none is left. A subreaper inherits their children, even those in another session."""
    with contextlib.suppress(ChildProcessError):
        while True:
            for path in Path("/proc").glob("[0-9]*/stat"):
                with contextlib.suppress(OSError):  # the process has exited
                    if int(path.read_bytes().rpartition(b")")[2].split()[1]) == os.getpid():
                        os.kill(int(path.parent.name), signal.SIGKILL)
            os.wait()


def supervise_command(runner_pid: int, command: list[str]) -> int:
    """Run `command`, and return its exit status, or 128 plus the number of the signal that killed it."""
    awaited_signals = {*FORWARDED_SIGNALS, RUNNER_DEATH_SIGNAL, signal.SIGCHLD}
    original_mask = signal.pthread_sigmask(signal.SIG_BLOCK, awaited_signals)
    _set_process_option(PR_SET_CHILD_SUBREAPER, 1)
    _set_process_option(PR_SET_PDEATHSIG, RUNNER_DEATH_SIGNAL)
    if os.getppid() != runner_pid:
        return 128 + signal.SIGKILL

    def configure_child() -> None:
        _set_process_option(PR_SET_PDEATHSIG, signal.SIGKILL)
        signal.pthread_sigmask(signal.SIG_SETMASK, original_mask)

    child = subprocess.Popen(command, preexec_fn=configure_child)  # noqa: PLW1509 - this process has one thread
    # The command stays in the runner's process group, for job control. This process must survive a kill of that group.
    os.setpgid(0, 0)
    while (exit_status := child.poll()) is None:
        number = signal.sigwait(awaited_signals)
        if os.getppid() != runner_pid:
            child.kill()
        elif number in FORWARDED_SIGNALS:
            child.send_signal(number)
    if exit_status:
        _kill_descendants()
    return exit_status if exit_status >= 0 else 128 - exit_status


if __name__ == "__main__":
    try:
        sys.exit(supervise_command(int(sys.argv[1]), sys.argv[2:]))
    except OSError as error:
        sys.exit(str(error))
