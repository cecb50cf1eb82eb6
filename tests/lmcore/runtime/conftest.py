import pytest

from lmcore.runtime.logs import logger


@pytest.fixture
def set_log_level():
    """A function that sets the level of the `lmcore` logger until the test ends."""
    original_level = logger.level
    yield logger.setLevel
    logger.setLevel(original_level)
