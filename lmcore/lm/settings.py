"""The options that the baseline and the TLM share. The defaults are the thesis's Table 4."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, override

from lmcore.errors import UserError
from lmcore.settings import LanguageModelSettings, compute_rate_multiplier, define_option

DYNET_RATES = {"adam": 1e-3, "adagrad": 0.1, "sgd": 0.1}
SMALL_CLIP_PER_TERM = 0.75  # divided by the number of loss terms for each word, so that all models are clipped alike


@dataclass(frozen=True, kw_only=True)
class WordSettings(LanguageModelSettings):
    """The settings of a left-to-right model."""

    unrecorded_start: ClassVar[dict[str, Any]] = {"unit_embeddings": True}

    wemb: int = define_option(512, "the width of the embeddings, and of the TLM's encoder", minimum=1)
    hidden_gen: int = define_option(512, "the width of the TLM's generator, or of the baseline's LSTM", minimum=1)
    layers: int = define_option(2, "the number of layers in each LSTM", minimum=1)
    as_released: bool = define_option(
        False, "match the thesis's program: the baseline's top layer and the LSTM generator are not recurrent"
    )
    dropout: float = define_option(0.0, "the rate on embeddings, LSTM outputs and the generator's output", maximum=0.99)
    optimiser: str = define_option("adam", "the update rule, with DyNet's constants", choices=tuple(DYNET_RATES))
    rate: float | None = define_option(None, "the learning rate (default: 0.001 for adam, else 0.1)", value_type=float)
    weight_decay: float = define_option(0.0, "decoupled weight decay, multiplied by the learning rate")
    dense_updates: bool = define_option(False, "update every word's weights, not only those of the batch's words")
    tied: bool = define_option(False, "use the embeddings as the output layer's weights")
    unit_embeddings: bool = define_option(False, "initialise each embedding with a norm of about 1, not as DyNet does")
    unigram_bias: bool = define_option(False, "initialise the output bias to the words' log frequencies")
    sampled_softmax: int = define_option(0, "negative samples for each training batch; 0 uses all. Scoring is exact")
    similar_lengths: bool = define_option(False, "batch sentences of similar length")
    dynet_autobatch: int = define_option(0, "1 trains sentence by sentence under DyNet's autobatching", choices=(0, 1))

    @override
    def __post_init__(self) -> None:
        super().__post_init__()
        if self.rate is None:
            object.__setattr__(self, "rate", DYNET_RATES[self.optimiser])
        if not self.rate:
            raise UserError(f"--rate must be more than 0, not {self.rate}")
        if self.tied:
            self.require_equal_widths("--tied")

    @classmethod
    @override
    def define_small_preset(cls, explicit: Mapping[str, Any]) -> dict[str, Any]:
        sizes = {"wemb": 128, "hidden_gen": 128, "epochs": 2, "batch": 32, "sampled_softmax": 1024}
        schedule = {"rate": 4e-3, "warmup": 100, "decay": 0.7, "clip": SMALL_CLIP_PER_TERM}
        switches = "tied", "unit_embeddings", "unigram_bias", "similar_lengths", "dense_updates"
        return sizes | schedule | dict.fromkeys(switches, True)

    def require_equal_widths(self, option: str) -> None:
        """Raise a UserError that names `option` unless `wemb` equals `hidden_gen`."""
        if self.wemb != self.hidden_gen:
            raise UserError(
                f"{option} needs --wemb and --hidden-gen to be equal, not {self.wemb} and {self.hidden_gen}"
            )

    @property
    @override
    def has_schedule(self) -> bool:
        return self.decay > 0

    @property
    def needs_trees(self) -> bool:
        """Whether training reads the heads of the training file."""
        return False

    def graph_numbers(self, tokens: int) -> int:
        """Return an upper bound on the floats in an autobatched graph of `tokens` tokens, including its copies."""
        return self._count_lstm_floats(max(self.wemb, self.hidden_gen), tokens)

    def _count_lstm_floats(self, width: int, tokens: int) -> int:
        return self.layers * (8 * width**2 + 48 * (width + 8) * tokens) + 12 * (width + 8) * tokens

    def compute_rate(self, step: int, step_count: int) -> float:
        """Return the learning rate at `step`, which counts from 0, in a run of `step_count` steps."""
        return (self.rate or 0.0) * compute_rate_multiplier(step, step_count, self.warmup, self.decay)
