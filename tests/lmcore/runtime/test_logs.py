import logging
import subprocess
import sys

from lmcore.runtime.logs import logger
from tests.helpers import ROOT


def test_logger_writes_info_to_stderr_by_default(capsys):
    logger.info("epoch 1")
    assert capsys.readouterr() == ("", "epoch 1\n")


def test_logger_at_warning_level_writes_only_warnings(capsys, set_log_level):
    set_log_level(logging.WARNING)
    logger.info("epoch 1")
    logger.warning("no unknown words")
    assert capsys.readouterr() == ("", "no unknown words\n")


def test_logger_retains_level_set_before_import():
    script = """
import logging
logging.getLogger("lmcore").setLevel(logging.WARNING)
from lmcore.runtime.logs import logger
logger.info("epoch 1")
"""
    assert subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, check=True).stderr == b""


def test_logging_starts_no_child_process():
    script = """
import os
from lmcore.runtime.logs import logger
from lmcore.runtime.progress import Progress
with Progress("epoch 1", 2, "batches"):
    logger.info("epoch 1")
print(open(f"/proc/self/task/{os.getpid()}/children").read(), end="")
"""
    assert subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, check=True).stdout == b""
