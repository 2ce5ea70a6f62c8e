import copy

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from torch import nn

import theorycheck as tc
from theorycheck.auditing.models import encoding_function, evaluate

X = np.random.default_rng(0).normal(size=(1500, 3))


class Noisy(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Dropout())
        self.register_buffer("calls", torch.zeros(()))

    def encode(self, x):
        self.calls += 1
        return self.layers(x) + (1.0 if self.training else 1e-3) * torch.randn(len(x), 4)

    forward = encode


@pytest.mark.parametrize(
    "wrap",
    [
        lambda net: net,
        lambda net: net.encode,
        lambda net: lambda x: net(torch.tensor(x).float()),
        lambda net: lambda x: net.encode(torch.tensor(x).float()),
        lambda net: lambda x: net.forward(torch.tensor(x).float()),
    ],
    ids=["module", "method", "closure", "closure on encode", "closure on forward"],
)
def test_a_module_runs_in_evaluation_mode_and_is_left_as_it_was(wrap):
    net = Noisy()
    net.layers[0].eval()
    before, random_state = copy.deepcopy(net), torch.get_rng_state()
    z = evaluate(encoding_function(wrap(net)), 0, x=X)

    assert torch.equal(torch.get_rng_state(), random_state)
    assert [m.training for m in net.modules()] == [m.training for m in before.modules()]
    torch.testing.assert_close(net.state_dict(), before.state_dict(), rtol=0, atol=0)
    assert_allclose(z, before.eval().layers(torch.tensor(X).float()).detach(), atol=0.01)
    assert_array_equal(z, evaluate(encoding_function(wrap(net)), 0, x=X))


def test_a_module_that_raises_is_still_restored():
    net = nn.Linear(7, 2)
    with pytest.raises(RuntimeError):
        evaluate(net, 0, x=X)
    assert net.training


def test_an_encoder_cannot_change_the_data():
    x = X.copy()
    evaluate(lambda x: x.fill(0), 0, x=x)
    assert_array_equal(x, X)


def test_torch_encoder_and_head():
    class Head(nn.Module):
        def forward(self, z, t):
            return z[:, :1] + t[:, None]

    x, t = X[:200, :2], X[:200, 2]
    result = tc.audit(nn.Identity(), x, t, Head(), y=x[:, 0] + t + 0.5, loss_cap=1)
    assert result.figures["factual_error"] == pytest.approx(0.25)


def test_what_is_no_encoder_is_refused():
    with pytest.raises(ValueError, match="encoder must be"):
        encoding_function(X)
    with pytest.raises(ValueError, match="must return one tensor, not a tuple"):
        evaluate(nn.GRU(3, 2), 0, x=X[:5])


def test_a_modules_own_train_method_is_used_both_ways():
    class Switched(nn.Module):
        offset = 1

        def train(self, mode=True):
            self.offset = int(mode)
            return super().train(mode)

        def forward(self, x):
            return x + self.offset

    net = Switched()
    assert_array_equal(evaluate(lambda x: net.forward(x), 0, x=X), X)
    assert net.offset == 1
    assert "__getattribute__" not in vars(nn.Module)


def test_a_compiled_module_runs():
    net = nn.Sequential(nn.Linear(3, 2), nn.Dropout())
    z = evaluate(encoding_function(torch.compile(net, backend="eager")), 0, x=X)
    assert net.training
    assert_allclose(z, net.eval()(torch.tensor(X).float()).detach(), atol=1e-6)


def test_a_module_with_an_expanded_buffer_runs_and_keeps_it():
    net, buffer = nn.Linear(3, 2), torch.ones(1).expand(4)
    net.register_buffer("places", buffer)
    assert evaluate(net, 0, x=X).shape == (len(X), 2)
    assert net.places is buffer


def test_whole_numbers_stay_whole_only_for_an_embedding():
    codes, table = np.arange(40, dtype=np.uint8) % 5, nn.Embedding(5, 2)
    assert_array_equal(evaluate(table, 0, x=codes), table.weight.detach().numpy()[codes])
    assert evaluate(nn.Linear(1, 2), 0, x=codes[:, None]).shape == (40, 2)


class Normed(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Dropout())

    @torch.jit.export
    def encode(self, x):
        return self.layers(x)

    def forward(self, x):
        return self.encode(x)


@pytest.mark.filterwarnings("ignore:.*deprecated")
@pytest.mark.parametrize(
    "wrap",
    [
        lambda net: net,
        lambda net: net.encode,
        lambda net: net.forward,
        lambda net: lambda x: net.encode(torch.tensor(x).float()),
    ],
    ids=["module", "method", "forward", "closure"],
)
def test_a_scripted_module_runs_in_evaluation_mode_and_is_left_as_it_was(wrap):
    net = Normed()
    scripted = torch.jit.script(copy.deepcopy(net))
    z = evaluate(encoding_function(wrap(scripted)), 0, x=torch.tensor(X).float())
    assert all(part.training for part in scripted.modules())
    torch.testing.assert_close(scripted.state_dict(), net.state_dict(), rtol=0, atol=0)
    assert_allclose(z, net.eval()(torch.tensor(X).float()).detach(), atol=1e-6)


def statically_quantised(net):
    quantisation = torch.ao.quantization
    net = nn.Sequential(quantisation.QuantStub(), net.layers[0]).eval()
    net.qconfig = quantisation.default_qconfig
    net = quantisation.prepare(net)
    net(torch.tensor(X).float())
    return quantisation.convert(net)


@pytest.mark.filterwarnings("ignore:(?s).*deprecated")
@pytest.mark.parametrize(
    "finish",
    [
        lambda net: torch.jit.freeze(torch.jit.script(net)),
        lambda net: torch.jit.freeze(torch.jit.script(net.double()), ["encode"]),
        lambda net: torch.jit.trace(net, torch.ones(2, 3)),
        lambda net: torch.ao.quantization.quantize_dynamic(net.layers[:1]),
        lambda net: torch.jit.script(torch.ao.quantization.quantize_dynamic(net.layers[:1])),
        statically_quantised,
    ],
    ids=["frozen", "frozen double", "traced", "quantised", "quantised script", "static"],
)
def test_a_module_that_was_made_ready_to_ship_runs(finish):
    net = Normed().eval()
    expected = net(torch.tensor(X).float()).detach()
    assert_allclose(evaluate(encoding_function(finish(net)), 0, x=X), expected, atol=0.15)
