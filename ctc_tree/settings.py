"""The options of the CTC models. The default sizes are those of the authors' experiments."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, override

from lmcore.errors import UserError
from lmcore.settings import LanguageModelSettings, define_option

VARIATIONAL_WIDTHS = {"wemb": 128, "encoder_width": 300, "latent": 200, "decoder_width": 300, "critic_width": 256}
ADVERSARIAL_WIDTHS = {"wemb": 64, "encoder_width": 128, "latent": 128, "decoder_width": 128, "critic_width": 256}
DEPENDENCY_WIDTHS = {"encoder_width": 256, "latent": 64, "decoder_width": 256}
# The default (first, last) weight of each objective's penalty: the KL divergence or the critic's score.
PENALTY_WEIGHTS = {"ae": (0.0, 0.0), "vae": (1e-4, 1.0), "aae": (1.0, 100.0), "aae-noise": (1.0, 100.0)}
SIGMOID_STEEPNESS = math.log(1e4)  # annealing follows the segment of a sigmoid between 1e-4 and 1 - 1e-4


def _define_width(description: str, defaults: str) -> int:
    return define_option(None, f"{description} (default: --width if given, else {defaults})", minimum=1, value_type=int)


@dataclass(frozen=True, kw_only=True)
class CTCSettings(LanguageModelSettings):
    """The options of `ctc_tree.train`. Defaults that depend on other options are resolved on construction."""

    epochs: int = define_option(20, "maximum number of passes over the training data", minimum=1)
    batch: int = define_option(32, "sentences per batch", minimum=1)
    decoder: str = define_option(
        "tree",
        "CTC over a binary tree's nodes, CTC over a sequence of slots, or one word per node of a given dependency tree",
        choices=("tree", "flat", "dependency"),
    )
    objective: str = define_option(
        "vae", "plain, variational, or adversarial (Gaussian or noise-input encoder)", choices=tuple(PENALTY_WEIGHTS)
    )
    max_words: int = define_option(32, "exclude and count longer sentences; 0 keeps all that fit the decoder")

    depth: int = define_option(6, "depth of the tree decoder, which has 2^(depth+1) - 1 output slots", maximum=10)
    slots: int = define_option(64, "output slots of the flat decoder", minimum=1, maximum=2047)
    width: int | None = define_option(None, "default for all layer widths and --latent", minimum=1, value_type=int)
    wemb: int = _define_width("embedding size", "128; AAE 64")
    encoder_width: int = _define_width("encoder hidden size per direction", "300; AAE 128; dependency decoder 256")
    latent: int = _define_width("size of the latent vector z", "200; AAE 128; dependency decoder 64 per word")
    decoder_width: int = _define_width("decoder hidden size", "300; AAE 128; dependency decoder 256")
    critic_width: int = _define_width("critic hidden size", "256")
    encoder_layers: int = define_option(4, "BiLSTM layers in the encoder", minimum=1)
    flat_layers: int = define_option(3, "BiLSTM layers in the flat decoder", minimum=1)
    blocks: int = define_option(4, "output blocks, each a batch normalisation and a residual MLP")
    rounds: int = define_option(8, "message-passing rounds in each direction of a dependency tree", minimum=1)
    noise: int = define_option(32, "size of the noise vector that aae-noise appends to each embedding", minimum=1)

    emission: str = define_option(
        "full", "a softmax over the whole vocabulary, or a faster class-factored softmax", choices=("full", "factored")
    )
    direct_words: int = define_option(256, "most frequent entries that have no class in a factored emission", minimum=2)
    classes: int = define_option(50, "word classes for the other entries in a factored emission", minimum=1)
    class_input: bool = define_option(False, "add class embeddings to the encoder's input, as the emission does")
    spans: bool = define_option(False, "train an AE on a random span of each sentence, of up to --max-words words")
    smoothing: float = define_option(0.05, "uniform weight in the initial unigram output bias", minimum=1e-6, maximum=1)

    first_weight: float = define_option(
        None, "initial weight of the KL or critic penalty (default: VAE 0.0001, AAE 1)", value_type=float
    )
    last_weight: float = define_option(None, "final weight of the penalty (default: VAE 1, AAE 100)", value_type=float)
    anneal: float = define_option(0.5, "initial fraction of all steps over which that weight is annealed", maximum=1)
    critic_layers: int = define_option(4, "hidden layers in the critic", minimum=1)
    critic_steps: int = define_option(5, "critic updates per update of the encoder and decoder", minimum=1)
    critic_loss: str = define_option(
        "wasserstein", "the paper's loss, or that of the authors' released code", choices=("wasserstein", "logistic")
    )

    rate: float = define_option(3e-4, "Adam's learning rate")
    critic_rate: float = define_option(None, "the critic's learning rate (default: --rate)", value_type=float)
    weight_decay: float = define_option(0.0, "decoupled weight decay, times the learning rate; excludes the critic")

    def __post_init__(self) -> None:
        super().__post_init__()
        widths = ADVERSARIAL_WIDTHS if self.is_adversarial else VARIATIONAL_WIDTHS
        widths = widths | (DEPENDENCY_WIDTHS if self.is_supervised else {})
        defaults: dict[str, float] = {name: self.width or width for name, width in widths.items()}
        defaults["first_weight"], defaults["last_weight"] = PENALTY_WEIGHTS[self.objective]
        defaults["critic_rate"] = self.rate
        for name, default in defaults.items():
            if getattr(self, name) is None:
                object.__setattr__(self, name, default)
        if not (self.rate and self.critic_rate):
            raise UserError(f"--rate and --critic-rate must be more than 0, not {self.rate} and {self.critic_rate}")
        if self.class_input and self.emission != "factored":
            raise UserError(f"--class-input requires --emission factored, not {self.emission}")
        if self.spans and (self.has_prior or self.is_supervised):  # these settings model whole sentences
            found = f"--objective {self.objective} --decoder {self.decoder}"
            raise UserError(f"--spans requires --objective ae and --decoder tree or flat, not {found}")
        if not self.has_prior and (self.first_weight or self.last_weight):
            found = f"{self.first_weight} and {self.last_weight}"
            raise UserError(f"--objective ae has no penalty: --first-weight and --last-weight must be 0, not {found}")

    @classmethod
    @override
    def define_small_preset(cls, explicit: Mapping[str, Any]) -> dict[str, Any]:
        # 48 flat slots hold every Penn Treebank sentence that the tree's 63 do.
        sizes = {"width": 128, "encoder_layers": 1, "blocks": 2, "depth": 5, "slots": 48, "flat_layers": 1}
        schedule = {"rate": 3e-3, "warmup": 100, "decay": 0.5, "weight_decay": 0.1, "patience": 0}
        return sizes | schedule | {"emission": "factored", "classes": 100}

    @property
    def is_supervised(self) -> bool:
        """Whether the model is conditioned on given dependency trees."""
        return self.decoder == "dependency"

    @property
    def has_prior(self) -> bool:
        """Whether a penalty regularises the latent vectors towards the standard normal prior."""
        return self.objective != "ae"

    @property
    def is_gaussian(self) -> bool:
        """Whether the encoder outputs a Gaussian posterior."""
        return self.objective in ("vae", "aae")

    @property
    def is_adversarial(self) -> bool:
        """Whether the penalty is a critic's score."""
        return self.objective in ("aae", "aae-noise")

    @property
    def slot_count(self) -> int:
        """The number of output slots of a tree or flat decoder."""
        return 2 ** (self.depth + 1) - 1 if self.decoder == "tree" else self.slots

    @property
    def has_annealing(self) -> bool:
        """Whether the penalty weight changes during training."""
        return self.anneal > 0 and self.first_weight != self.last_weight

    @property
    @override
    def has_schedule(self) -> bool:
        return self.has_annealing or self.decay > 0

    def is_annealing_finished(self, step: int, step_count: int) -> bool:
        """Return whether the penalty weight has its final value at the 0-based `step` of `step_count`."""
        return not self.has_annealing or step >= self.anneal * step_count

    def compute_penalty_weight(self, step: int, step_count: int) -> float:
        """Return the weight at the 0-based `step` of `step_count`: a sigmoid from `first_weight` to `last_weight`."""
        if self.is_annealing_finished(step, step_count):
            return self.last_weight
        position = 2 * step / (self.anneal * step_count) - 1
        fraction = (1 + math.tanh(SIGMOID_STEEPNESS * position / 2) / math.tanh(SIGMOID_STEEPNESS / 2)) / 2
        return self.first_weight + (self.last_weight - self.first_weight) * fraction
