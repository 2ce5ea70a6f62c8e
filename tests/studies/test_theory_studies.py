import numpy as np
from pytest import approx

from studies import eigenvalue_condition, estimator_consistency, gaussian_divergences, paper_claims
from studies.pages.paper_claims import outcomes, overall


def quick(module, folder):
    cube = module.study.run(folder, quick=True, jobs=1)
    assert (cube.status == "ok").all()
    return cube


def test_gaussian_divergences(tmp_path):
    cube = quick(gaussian_divergences, tmp_path)
    shifted = cube.sel(scale=1, correlation=0, pairs=1)
    assert shifted.cs.values == approx(shifted.mean_shift.values**2 / 2)
    assert cube.kl.sel(pairs=4).values == approx(4 * cube.kl.sel(pairs=1).values)
    assert (cube.gap_bound >= cube.tv - 1e-12).all()


def test_eigenvalue_condition(tmp_path):
    cube = quick(eigenvalue_condition, tmp_path)
    assert ((cube.holds == 1) == (cube.correlation >= cube.required_correlation)).all()
    assert cube.cs_paper.where(cube.holds == 1).min() >= 2
    inflation = (cube.sample_sum - cube.eigenvalue_sum).sel(latent_dims=128)
    assert (inflation.sel(rows=200) > inflation.sel(rows=5000)).all()


def test_estimator_consistency(tmp_path):
    cube = quick(estimator_consistency, tmp_path)
    plane = cube.sel(correlation=0.8, latent_dims=1, rows=1000).mean("seed")
    assert plane.limit.sel(estimator="sigma_1") == approx(0.0936, abs=1e-4)
    assert plane.estimate.values == approx(plane.limit.values, abs=0.05)
    assert np.isnan(cube.estimate.sel(latent_dims=128, estimator="shrinking")).all()


def test_paper_claims(tmp_path):
    cube = quick(paper_claims, tmp_path)
    verdicts = {}
    for name in cube.claim.values:
        *stated, corrected = outcomes(cube.sel(claim=name))
        verdicts.setdefault(overall(stated), []).append(name)
        assert corrected.verdict == "not refuted"
    assert verdicts == {
        "not refuted": ["theorem_1_unconditional", "equation_16", "equation_22"],
        "not refuted, but vacuous": ["theorem_1", "proposition_1"],
        "not refuted, but vacuous in part": ["appendix_b"],
        "depends on the reading": ["tighter_than_kl", "figure_5", "equation_17"],
        "not computable as stated": ["theorem_2"],
        "refuted": [
            "easy_condition",
            "proposition_1_unconditional",
            "figure_8",
            "equation_21",
            "not_invertible",
        ],
    }
    for code in cube.code.values[cube.refuted.values == 1]:
        printed = []
        exec(code, {"print": printed.append})
        assert printed[0][0] > printed[0][1]
    assert not (cube.pehe > cube.pehe_corrected_bound).any()
    gaps = cube.generalisation_gap.sel(claim="theorem_2")
    assert (gaps.sel(rows=50) > 3 * gaps.sel(rows=3200)).all()
