import math
from types import SimpleNamespace

import numpy as np
import pytest
from pytest import approx

import theorycheck as tc
from benchmarks.inequalities import FALSE, TRUE
from theorycheck.claims.families import Family, Range

PAIRS, JOINTS = tc.families.gaussian_pairs(), tc.families.joint_gaussians()
CELLS = tc.families.piecewise_joints()


@pytest.mark.parametrize("name", FALSE)
def test_an_over_tightened_inequality_is_refuted(name):
    family, claim = FALSE[name]
    verdict = tc.falsify(claim, family, budget=1000)
    left, right = claim(verdict.counterexample)
    assert verdict.margin == left - right > 0


@pytest.mark.parametrize("name", TRUE)
def test_a_true_inequality_is_not_refuted(name):
    family, claim = TRUE[name]
    verdict = tc.falsify(claim, family, budget=600)
    assert not verdict.refuted
    assert verdict.counterexample is None
    assert str(verdict).startswith("# not refuted")
    assert 240 <= verdict.tried <= 600


def test_a_counterexample_is_small_and_round():
    law = tc.falsify(lambda law: (law.cs, law.kl), PAIRS).counterexample
    assert len(law.shift) == 1
    assert all(value == float(f"{value:.2g}") for value in law.shift + law.variance)


def named_claim(law: tc.JointGaussian) -> tuple[float, float]:
    return np.sqrt(law.cs), math.sqrt(law.kl / 2)


@pytest.mark.parametrize(
    ("claim", "family"),
    [
        (lambda law: (law.tv, law.kl), PAIRS),
        (named_claim, JOINTS),
        (lambda law: (law.gap, tc.bounds.cs_paper_bound(law.cs, law.loss_cap)), CELLS),
        (eval("lambda law: (law.tv, law.kl)"), tc.families.gaussian_mixtures()),
    ],
)
def test_the_printed_verdict_runs_and_reproduces_the_violation(claim, family):
    verdict, printed = tc.falsify(claim, family, budget=500), []
    exec(str(verdict), {"print": lambda *values: printed.extend(np.ravel(values))})
    assert verdict.refuted
    assert printed == [verdict.case.left, verdict.case.right]


def test_a_verdict_states_its_sizes_and_many_sizes_are_thinned():
    verdict = tc.falsify(
        lambda law: (law.kl, 0.9 * law.kl + 0.5), tc.families.joint_gaussians(100), budget=100
    )
    assert verdict.sizes == (1, 2, 3, 5, 8, 13, 22, 36, 60, 100)
    assert "sizes 1, 2, 3, 5, 8" in str(verdict)
    assert "sizes 1, 2, 3 tried" in str(tc.falsify(lambda law: (0, 1), JOINTS, budget=20))


def test_the_seed_decides_the_search():
    first, again, other = (
        str(tc.falsify(lambda law: (law.tv, 1.0), CELLS, budget=100, seed=seed))
        for seed in (1, 1, 2)
    )
    assert first == again != other


def test_a_precondition_confines_the_search():
    def claim(law):
        return 1.0, math.sqrt(2 * law.cs)

    def holds(law):
        return tc.eigenvalue_condition(law).status == "holds"

    assert tc.falsify(claim, JOINTS, budget=300).refuted
    verdict = tc.falsify(claim, JOINTS, precondition=holds, budget=600)
    assert not verdict.refuted
    assert 0.1 < verdict.share_met < 0.9
    assert verdict.case.right == approx(2, abs=0.02)


@pytest.mark.parametrize("precondition", [lambda law: law.loss_cap == 1, lambda law: law.tv == 0])
def test_a_precondition_may_fix_an_input_or_ask_for_zero(precondition):
    def claim(law):
        return law.pehe, sum(law.counterfactual_errors)

    assert tc.falsify(claim, CELLS, precondition=precondition, budget=500).refuted


def test_a_precondition_that_only_rounding_meets_refutes_nothing():
    family = Family(lambda a: SimpleNamespace(cs=a * 0.1 * 10, kl=a), {"a": Range([1, 2])})
    verdict = tc.falsify(lambda law: (1, 0), family, precondition=lambda law: law.cs > law.kl)
    assert not verdict.refuted
    assert f"{verdict.borderline} laws on the precondition's very edge" in str(verdict)


@pytest.mark.parametrize(
    ("family", "claim"),
    [
        (CELLS, lambda law: (law.merged.tv, math.sqrt(1 - math.exp(-law.merged.kl)))),
        (PAIRS, lambda law: (law.tv, math.sqrt(1 - math.exp(-tc.kl_divergence(law.q, law.p))))),
    ],
)
def test_rounding_does_not_refute_a_claim_that_computes_from_a_laws_parts(family, claim):
    assert not tc.falsify(claim, family, budget=1000).refuted


def test_a_precondition_that_is_never_met_is_reported():
    verdict = tc.falsify(lambda law: (1, 0), JOINTS, precondition=lambda law: False, budget=50)
    assert (verdict.refuted, verdict.share_met) == (False, 0)
    assert "not tested" in str(verdict)


@pytest.mark.parametrize(("error", "refuted"), [(0.0, True), (1e-3, False)])
def test_a_users_family_can_declare_its_numerical_error(error, refuted):
    def build(a):
        return SimpleNamespace(tv=a + 1e-4, kl=a, numerical_errors={"tv": error})

    family = Family(build, {"a": Range([0.1, 0.9])})
    assert tc.falsify(lambda law: (9 * law.tv, 9 * law.kl), family, budget=50).refuted == refuted


def test_an_infinite_side_can_refute():
    family = Family(SimpleNamespace, {"kl": Range([0, 1])})
    assert tc.falsify(lambda law: (math.inf, law.kl), family, budget=50).refuted


@pytest.mark.parametrize(
    ("claim", "options", "message"),
    [
        (lambda law: law.cs <= law.kl, {}, "two sides"),
        (lambda law: (math.nan, 0), {}, "no value at any law"),
        (lambda law: (math.log(-1), 0), {}, "math domain error"),
        (lambda law: (0, 1), {"budget": 0}, "budget"),
        (lambda law: (0, 1), {"family": tc.families.joint_gaussians}, "family must be"),
    ],
)
def test_a_bad_claim_or_argument_is_named(claim, options, message):
    with pytest.raises(ValueError, match=message):
        tc.falsify(claim, **{"family": JOINTS, "budget": 50} | options)
