import numpy as np
import pytest
from sklearn.neural_network import MLPRegressor

from theorycheck.causal.crossfit.learners import network


def test_an_interrupt_stops_the_analysis_and_not_only_the_network(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(MLPRegressor, "_backprop", interrupt)
    with pytest.raises(KeyboardInterrupt):
        network(*np.random.default_rng(0).normal(size=(2, 100, 1)), seed=0)
