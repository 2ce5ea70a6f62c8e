import numpy as np
import pandas as pd
import pytest

from ibex import IBEX


@pytest.fixture(scope="session")
def quick():
    """Builds an IBEX with nothing left to choose, which trains in a fraction of a second."""

    def build(*columns, **changes):
        settings = {"encoder": "linear", "sparsity": 0, "cs_weight": 0, "folds": 2, "steps": 30}
        return IBEX(*columns, **settings | changes)

    return build


@pytest.fixture(scope="session")
def parabola():
    """y = (dose − 3)² + x, beside a text column and one with gaps, under an index with gaps."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "x": rng.normal(size=400),
            "dose": rng.uniform(0, 6, 400),
            "ward": rng.choice(["north", "south"], 400),
            "weight": np.where(rng.random(400) < 0.1, np.nan, rng.normal(70, 10, 400)),
        },
        index=np.arange(400)[::-1] * 3,
    )
    return table, ((table.dose - 3) ** 2 + table.x + rng.normal(0, 0.1, 400)).rename("y")


@pytest.fixture(scope="session")
def model(quick, parabola):
    return quick("dose", folds=3, steps=300).fit(*parabola)


@pytest.fixture(scope="session")
def two_drugs():
    """Drug a is best at 3 mg of 10, and drug b at 700 of 1,000. Which is better depends on x."""
    rng = np.random.default_rng(1)
    x, share, is_b = rng.uniform(-1, 1, 600), rng.uniform(size=600), rng.random(600) < 0.5
    mg, drug = share * np.where(is_b, 1000, 10), np.where(is_b, "b", "a")
    y = np.where(is_b, x - 4 * (share - 0.7) ** 2, -x - 4 * (share - 0.3) ** 2)
    return pd.DataFrame({"x": x, "drug": drug, "mg": mg}), pd.Series(y, name="y")


@pytest.fixture(scope="session")
def typed_model(quick, two_drugs):
    return quick("mg", "drug", steps=400).fit(*two_drugs)


@pytest.fixture(scope="session")
def two_doses():
    """The best volume is 400, and the best rate 15 + 3x."""
    rng = np.random.default_rng(2)
    table = pd.DataFrame(rng.uniform([-1, 200, 5], [1, 800, 25], (600, 3)))
    table.columns = ["x", "volume", "rate"]
    y = ((table.volume - 400) / 300) ** 2 + ((table.rate - 15 - 3 * table.x) / 10) ** 2
    return table, y.rename("y")


@pytest.fixture(scope="session")
def two_dose_model(quick, two_doses):
    return quick(["volume", "rate"], steps=400).fit(*two_doses)
