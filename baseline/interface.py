"""A trained baseline, as `baseline.load` returns it."""

from baseline.model import BaselineCursor, BaselineNetwork
from lmcore.lm.interface import LanguageModel


class BaselineModel(LanguageModel):
    """An LSTM language model, whose scores are exact."""

    network_type = BaselineNetwork
    cursor_type = BaselineCursor
