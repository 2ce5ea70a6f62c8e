import numpy as np
import pytest

from ibex.fitting.selection import select
from ibex.training import Trained

ERRORS = np.random.default_rng(0).normal(size=400)


def choose(rival_errors, risky):
    def trial(settings):
        errors = rival_errors if settings["weight"] else ERRORS
        return Trained(None, 1, np.mean(errors**2), errors, None)

    return select({"weight": [0, 1]}, trial, np.zeros(400), 2.0, risky)[0]


@pytest.mark.parametrize(
    ("rival_errors", "risky", "chosen"),
    [
        (0.99 * ERRORS[::-1], [], 1),
        (0.99 * ERRORS[::-1], ["weight"], 0),
        (0.99 * ERRORS, ["weight"], 1),
        (1.01 * ERRORS, [], 0),
    ],
)
def test_a_risky_change_must_win_by_more_than_the_paired_noise(rival_errors, risky, chosen):
    assert choose(rival_errors, risky).chosen == {"weight": chosen}


def test_it_says_why_a_lower_error_was_passed_over():
    assert "less than the standard error" in str(choose(0.99 * ERRORS[::-1], ["weight"]))
    assert "standard error" not in str(choose(0.99 * ERRORS[::-1], []))


def test_a_penalty_that_loses_a_short_run_is_not_run_in_full():
    ran = []

    def trial(settings):
        errors = ERRORS * (1 - 0.1 * settings["form"] + 0.1 * settings["weight"])
        return Trained(None, 1, np.mean(errors**2), errors, None)

    def full(settings):
        ran.append(tuple(settings.values()))
        return trial(settings)

    options = {"form": [0, 1], "weight": [0, 1, -1]}
    selection, _ = select(options, full, np.zeros(400), 1.0, pilot=trial)
    assert ran == [(0, 0), (1, 0), (1, -1)]
    assert selection.trials.dropped_early.tolist() == [False, False, True, False]
