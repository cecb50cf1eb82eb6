import numpy as np
import pytest

from ctc_tree.settings import CTCSettings
from lmcore.errors import UserError


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, (128, 300, 200, 300, 256)),
        ({"objective": "aae"}, (64, 128, 128, 128, 256)),
        ({"decoder": "dependency"}, (128, 256, 64, 256, 256)),
        ({"width": 9, "latent": 4}, (9, 9, 4, 9, 9)),
    ],
)
def test_widths_default_to_width_option_then_authors_sizes(options, expected):
    settings = CTCSettings(**options)
    names = "wemb", "encoder_width", "latent", "decoder_width", "critic_width"
    assert tuple(getattr(settings, name) for name in names) == expected


def test_slot_count_defaults_to_authors_sizes():
    assert (CTCSettings().slot_count, CTCSettings(decoder="flat").slot_count) == (127, 64)


@pytest.mark.parametrize(("objective", "first", "last"), [("vae", 1e-4, 1), ("aae", 1, 100)])
def test_penalty_weight_anneals_over_first_half(objective, first, last):
    settings = CTCSettings(objective=objective)
    weights = [settings.compute_penalty_weight(step, 1000) for step in range(1000)]
    assert (weights[0], weights[250]) == pytest.approx((first, (first + last) / 2))
    assert (np.diff(weights[:501]) > 0).all()
    assert set(weights[500:]) == {last}
    assert [settings.is_annealing_finished(step, 1000) for step in (499, 500)] == [False, True]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"spans": True}, "--spans requires .* not --objective vae --decoder tree"),
        ({"spans": True, "objective": "ae", "decoder": "dependency"}, "--spans requires .* --decoder dependency"),
        ({"critic_rate": 0}, "--critic-rate must be more than 0, not 0.0003 and 0"),
        ({"class_input": True}, "--class-input requires --emission factored, not full"),
        ({"objective": "ae", "last_weight": 2}, "--last-weight must be 0, not 0.0 and 2"),
    ],
)
def test_settings_reject_inconsistent_options(options, message):
    with pytest.raises(UserError, match=message):
        CTCSettings(**options)
