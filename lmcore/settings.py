"""Settings as frozen dataclasses. Each field defines a command-line option, its valid values and a run.json entry."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any, ClassVar

from lmcore.errors import UserError, format_suggestion


def define_option(
    default: Any,
    help: str,
    *,
    minimum: float = 0,
    maximum: float = math.inf,
    choices: Sequence[Any] = (),
    value_type: type | None = None,
) -> Any:
    """Define a field of a `Settings` class.

    Args:
        default: The default value.
        help: The text for `--help`.
        minimum: The inclusive lower bound of a number.
        maximum: The inclusive upper bound of a number.
        choices: The valid values. If given, the bounds are ignored.
        value_type: The option's type; needed only if `default` is None.
    """
    constraints = {"minimum": minimum, "maximum": maximum, "choices": choices, "type": value_type or type(default)}
    return field(default=default, metadata={"help": help, **constraints})


def format_option_name(name: str) -> str:
    """Convert a field name to its option: `min_count` becomes `--min-count`."""
    return "--" + name.replace("_", "-")


def compute_rate_multiplier(step: int, step_count: int, warmup: int, decay: float) -> float:
    """Compute the learning-rate multiplier, in (0, 1], of a schedule with linear warm-up and linear decay.

    Args:
        step: The zero-based training step.
        step_count: The total number of steps.
        warmup: The number of warm-up steps; 0 disables warm-up.
        decay: The final fraction of all steps over which the rate decays; 0 disables decay.
    """
    warmup_multiplier = (step + 1) / warmup if warmup else 1.0
    decay_multiplier = (step_count - step) / (decay * step_count) if decay else 1.0
    return min(1.0, warmup_multiplier, decay_multiplier)


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The options of every trainer. A subclass adds fields, and redefines a field to change its default.

    Attributes:
        unrecorded_start: Weight-initialisation settings to assume for a run whose run.json lacks them. Such a run
            resumes whatever values are now requested for them.
    """

    unrecorded_start: ClassVar[dict[str, Any]] = {}

    seed: int = define_option(1, "random seed for weight initialisation, batch order and all noise")
    epochs: int = define_option(10, "maximum number of passes over the training data", minimum=1)
    patience: int = define_option(2, "stop after this many epochs without improvement; 0 disables early stopping")
    batch: int = define_option(16, "sentences per batch, summed over all MPI ranks", minimum=1)

    def __post_init__(self) -> None:
        for setting in fields(self):
            value, option = getattr(self, setting.name), format_option_name(setting.name)
            minimum, maximum, choices = (setting.metadata[key] for key in ("minimum", "maximum", "choices"))
            if value is None and setting.default is None:
                continue
            value_type = setting.metadata["type"]
            if not isinstance(value, {int: Integral, float: Real}.get(value_type, value_type)):
                raise UserError(f"{option} must be of type {value_type.__name__}, not {value!r}")
            if choices:
                if value not in choices:
                    names = [str(choice) for choice in choices]
                    suggestion = format_suggestion(str(value), names)
                    raise UserError(f"{option} must be one of {', '.join(names)}, not {value}{suggestion}")
            elif not (minimum <= value <= maximum and math.isfinite(value)):
                upper_bound = f" and at most {maximum}" if math.isfinite(maximum) else ""
                raise UserError(f"{option} must be at least {minimum}{upper_bound}, not {value}")

    @property
    def has_schedule(self) -> bool:
        """Whether a schedule depends on `epochs`, in which case the run cannot be extended."""
        return False


@dataclass(frozen=True, kw_only=True)
class LanguageModelSettings(Settings, ABC):
    """The options that the left-to-right models and the CTC models share."""

    vocab: int = define_option(33247, "maximum vocabulary size, including <EOS>; <UNK> is added", minimum=2)
    min_count: int | None = define_option(
        None,
        "words with a lower training count become <UNK> (default: 2 if <UNK> would otherwise be undertrained, else 1)",
        minimum=1,
        value_type=int,
    )
    clip: float = define_option(5.0, "maximum gradient norm; 0 disables clipping")
    warmup: int = define_option(0, "number of steps over which the learning rate rises from zero")
    decay: float = define_option(0.0, "final fraction of steps over which the learning rate falls to zero", maximum=1)

    @classmethod
    @abstractmethod
    def define_small_preset(cls, explicit: Mapping[str, Any]) -> dict[str, Any]:
        """Return the values that `--preset small` sets, given the `explicit` options, which override them."""
