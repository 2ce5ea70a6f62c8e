"""Users' own objects, named on a command line as `module:object`."""

import importlib
import sys
from collections.abc import Iterable, Mapping
from operator import attrgetter
from typing import Any


def load(address: str, option: str) -> Any:
    """The object at package.module:name. Errors name the `option` that asked for it.

    >>> load("math:sqrt", "--fit")(4)
    2.0
    """
    module, _, name = address.partition(":")
    if not module or not name:
        raise ValueError(f"{option} takes module:object, such as mine:thing, not {address!r}")
    if "" not in sys.path:  # an installed command does not look in the working folder by itself
        sys.path.append("")
    try:
        return attrgetter(name)(importlib.import_module(module.removesuffix(".py")))
    except Exception as error:  # importing runs the user's code, which may raise anything
        raise ValueError(f"{option} cannot import {address!r}: {error}") from None


def load_named(addresses: Iterable[str], option: str) -> dict[str, Any]:
    """Objects by the name after the colon. A dict among them brings its own names."""
    found: dict[str, Any] = {}
    for address in addresses:
        thing = load(address, option)
        named = thing if isinstance(thing, Mapping) else {address.partition(":")[2]: thing}
        if repeated := found.keys() & named.keys():
            raise ValueError(f"{option} names {repeated.pop()!r} twice")
        found.update(named)
    return found
