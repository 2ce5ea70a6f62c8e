"""Running a user's encoder or predictor, and leaving it as it was."""

import copy
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from theorycheck.core.arrays import as_floats

_BATCH_ROWS = 1024


def encoding_function(encoder: Any) -> Callable[..., Any]:
    function = getattr(encoder, "encode", encoder)
    if isinstance(encoder, str) or not callable(function):
        raise ValueError(
            "encoder must be a callable, a torch module or an object with an encode method, "
            f"not {type(encoder).__name__}"
        )
    return function


def evaluate(function: Callable[..., Any], seed: int, **arguments: Any) -> Any:
    """Call it on copies of the arguments, in order. A torch module gets tensors, in batches."""
    torch = sys.modules.get("torch")  # whoever holds a torch module has imported torch
    owner = getattr(function, "__self__", function)
    if torch is None:
        return function(*map(_copy, arguments.values()))
    with _for_inference(torch, seed) as enter:
        if not isinstance(owner, torch.nn.Module):
            return function(*map(_copy, arguments.values()))
        enter(owner)
        tensors = [_tensor(torch, owner, value, name) for name, value in arguments.items()]
        batches = zip(*(tensor.split(_BATCH_ROWS) for tensor in tensors), strict=True)
        outputs = [function(*batch) for batch in batches]
    if not torch.is_tensor(outputs[0]):
        raise ValueError(
            f"{type(owner).__name__} must return one tensor, not a {type(outputs[0]).__name__}; "
            "wrap it in a function that picks one"
        )
    return torch.cat(outputs)


def _copy(value: Any) -> Any:
    return value.detach().clone() if hasattr(value, "detach") else copy.deepcopy(value)


def _tensor(torch: Any, module: Any, value: Any, name: str) -> Any:
    """On the module's device and in its precision. An integer tensor stays one, for embeddings."""
    weights = (w for w in (*module.parameters(), *module.buffers()) if w.is_floating_point())
    like = next(weights, torch.zeros((), dtype=torch.float64))
    if torch.is_tensor(value):
        return _copy(value).to(like.device, like.dtype if value.is_floating_point() else None)
    numbers = np.array(as_floats(value, name))
    return torch.as_tensor(numbers, dtype=like.dtype, device=like.device)


@contextmanager
def _for_inference(torch: Any, seed: int) -> Iterator[Callable[..., None]]:
    """Put each module that gets called in evaluation mode, and afterwards back as it was.

    The hook is global so that it also finds modules inside a plain function or a wrapper.
    """
    modes: dict[Any, bool] = {}
    buffers: list[tuple[Any, str, Any, Any]] = []
    thread = threading.get_ident()

    def enter(module: Any, *_: Any) -> None:
        if module in modes or threading.get_ident() != thread:
            return
        for part in [part for part in module.modules() if part not in modes]:
            modes[part] = part.training
            for name, buffer in part.named_buffers(recurse=False):
                buffers.append((part, name, buffer, buffer.clone()))
            part.training = False

    hook = torch.nn.modules.module.register_module_forward_pre_hook(enter)
    try:
        with torch.no_grad(), torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            yield enter
    finally:
        hook.remove()
        for part, training in modes.items():
            part.training = training
        for part, name, buffer, value in buffers:
            buffer.data.copy_(value)
            setattr(part, name, buffer)
