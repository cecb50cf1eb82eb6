"""The TLM's own options, and the features that they select. The defaults are the thesis's Table 4."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, override

from lmcore.lm.settings import SMALL_CLIP_PER_TERM, WordSettings
from lmcore.settings import define_option
from tlm.features import BUFFER, Feature


@dataclass(frozen=True, kw_only=True)
class TLMSettings(WordSettings):
    """The settings of a TLM."""

    generator: str = define_option("mlp", "the network that predicts a word from the stack", choices=("mlp", "lstm"))
    stack: int = define_option(2, "the number of stack items that the generator reads; the parser reads 3", minimum=1)
    hidden_parse: int = define_option(256, "the width of the parser's MLP", minimum=1)
    parser_loss: str = define_option("cross-entropy", "the loss of the actions", choices=("cross-entropy", "hinge"))
    residual: bool = define_option(False, "add the last word's encoder vector to the generator's output")
    control: str = define_option(
        "none",
        "an ablation of syntax. no-parser and side-parser: the generator reads the last words instead of the stack, "
        "without the parser or with it as an auxiliary task. chain-trees: in training, each word's head is the next",
        choices=("none", "no-parser", "side-parser", "chain-trees"),
    )

    @override
    def __post_init__(self) -> None:
        super().__post_init__()
        if self.residual:
            self.require_equal_widths("--residual")

    @classmethod
    @override
    def define_small_preset(cls, explicit: Mapping[str, Any]) -> dict[str, Any]:
        terms_per_word = 1 if explicit.get("control") == "no-parser" else 3
        return super().define_small_preset(explicit) | {"residual": True, "clip": SMALL_CLIP_PER_TERM / terms_per_word}

    def define_generator_features(self) -> list[Feature]:
        """Return the generator's inputs. The first is the top item, which is the last word; `residual` adds it."""
        if self.control in ("no-parser", "side-parser"):
            return [Feature(0, distance=distance) for distance in range(self.stack)]
        return [Feature(item) for item in range(self.stack)]

    def define_parser_features(self) -> list[Feature]:
        """Return the parser's inputs: the top three stack items and the buffer's word."""
        return [Feature(0), Feature(1), Feature(2), Feature(BUFFER)]

    @property
    @override
    def needs_trees(self) -> bool:
        return self.control in ("none", "side-parser")

    @property
    def has_parser(self) -> bool:
        """Whether the network has a parser, and therefore builds trees."""
        return self.control != "no-parser"

    @property
    def has_recurrent_generator(self) -> bool:
        """Whether the generator carries its state from one word to the next."""
        return self.generator == "lstm" and not self.as_released

    @override
    def graph_numbers(self, tokens: int) -> int:
        input_width, width = len(self.define_generator_features()) * self.wemb, self.hidden_gen
        layers = self._count_lstm_floats(width, tokens) // (1 if self.generator == "lstm" else 2)
        generator = 4 * input_width * (width + 2 * tokens) + layers
        parser_width = len(self.define_parser_features()) * self.wemb + self.hidden_parse + 64
        return self._count_lstm_floats(self.wemb, tokens) + generator + parser_width * (self.hidden_parse + 12 * tokens)
