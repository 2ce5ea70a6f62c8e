"""A blend with every part, and an average curve, give the answers that they gave when saved."""

from pathlib import Path

import pandas as pd
import xarray as xr
from pytest import approx

import ibex
import theorycheck as tc

STORED = Path(__file__).parent / "format_2"


def test_a_blend_answers_as_it_did():
    model, expected = ibex.load(STORED / "blend.safetensors"), pd.read_csv(STORED / "blend.csv")
    assert (model.weights_ > 0).all()
    assert model.predict(expected) == approx(expected.predicted.values, rel=1e-9)
    assert model.supported(expected).tolist() == expected.supported.tolist()
    assert model.best_treatment(expected, "max").mg.values == approx(expected.best.values)


def test_a_curve_answers_as_it_did():
    curve = xr.load_dataset(STORED / "curve.nc")
    found = tc.contrast(curve, 1, 4)
    assert (found.value, found.lower, found.upper) == approx((0.0685067, -0.210766, 0.3481504))
    assert tc.sensitivity(curve, 1, 4).robustness_value == approx(0.02598327)
