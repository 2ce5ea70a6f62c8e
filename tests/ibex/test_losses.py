import numpy as np
import pytest
import torch
from pytest import approx

import theorycheck as tc
from ibex.losses import RIDGE, bottleneck, cs_dependence, whitened_cs_dependence


def dependent_sample(rows=60):
    rng = np.random.default_rng(0)
    z = rng.normal(size=(2, rows, 3))
    return torch.tensor(z), torch.tensor(z[..., :2] + 0.5 * rng.normal(size=(2, rows, 2)))


def test_each_members_cs_term_is_theorychecks_value():
    z, t = dependent_sample()
    expected = [tc.cs_dependence(*pair, (1.3, 0.7)).value for pair in zip(z, t, strict=True)]
    assert cs_dependence(z, t, (1.3, 0.7)).tolist() == approx(expected, rel=1e-10)


@pytest.mark.parametrize(
    "term", [cs_dependence, whitened_cs_dependence, lambda z, t: bottleneck(z, 0.05)]
)
def test_gradients_match_finite_differences(term):
    z, t = dependent_sample(rows=8)
    assert torch.autograd.gradcheck(lambda z: term(z, t), z.requires_grad_())


def test_shrinking_the_telling_coordinate_games_only_the_unwhitened_term():
    z, t = dependent_sample()
    shrunk, t = z * torch.tensor([0.05, 1, 1]), t[..., :1]
    assert (cs_dependence(shrunk, t) < 0.3 * cs_dependence(z, t)).all()
    assert whitened_cs_dependence(shrunk, t) == approx(whitened_cs_dependence(z, t), rel=0.05)


def test_a_collapsed_z_has_no_dependence_and_finite_gradients():
    z = torch.zeros(2, 60, 3, requires_grad=True)
    dependence = whitened_cs_dependence(z, dependent_sample()[1].float())
    (dependence + bottleneck(z, 0.05)).sum().backward()
    assert dependence.tolist() == approx([0, 0], abs=1e-6)
    assert z.grad.isfinite().all()


def test_the_bottleneck_has_both_terms():
    z = torch.tensor([[3.0, 1], [3, -1], [-3, 1], [-3, -1]], dtype=torch.float64)
    assert bottleneck(z, 0.5).item() == approx(6 + 2 + 0.5 * np.log((9 + RIDGE) * (1 + RIDGE)))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("scale", [1, 10, 1e3, 1e4, 1e12])
def test_low_precision_gives_the_value_at_any_scale(scale, dtype):
    z, t = (part[0] for part in dependent_sample())
    z, t = (z * scale).to(dtype).requires_grad_(), t.to(dtype)
    with torch.autocast("cpu"):
        loss = cs_dependence(z, t)
    loss.backward()
    assert loss.item() == approx(tc.cs_dependence(z, t, (1, 1)).value, abs=1e-4)
    assert z.grad.isfinite().all()


def test_gradients_are_right_beside_a_far_outlier():
    z, t = dependent_sample(rows=8)
    z[:, 0] = 1e6
    assert torch.autograd.gradcheck(cs_dependence, (z.requires_grad_(), t.requires_grad_()))


@pytest.mark.parametrize("term", [cs_dependence, whitened_cs_dependence])
def test_a_vector_is_one_column_and_other_rows_are_refused(term):
    z, t = dependent_sample()
    doses = t[0, :, 0].round()
    assert term(z[0], doses.long()).item() == approx(term(z[0], doses[:, None]).item(), abs=1e-5)
    with pytest.raises(ValueError, match="same rows"):
        term(z[0], doses[:-1])


def test_the_doses_units_do_not_matter_to_the_whitened_term():
    z, t = dependent_sample()
    in_other_units = whitened_cs_dependence(z, t * torch.tensor([1e-7, 1e3]))
    assert in_other_units == approx(whitened_cs_dependence(z, t))
