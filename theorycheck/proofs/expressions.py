"""Formulas as trees, which ordinary arithmetic and NumPy's functions build.

A comparison cannot be answered, so `branches` runs a function once for each way that it could go.
"""

import math
import operator
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from fractions import Fraction
from numbers import Real
from typing import Any, NamedTuple, NoReturn, Protocol, TypeVar

import numpy as np
from flint import fmpq

T = TypeVar("T")
_MOST_COMPARISONS, _MOST_BRANCHES = 12, 64


class Untraceable(TypeError):
    """A function did something with a formula that no formula can record."""


class Undefined(ArithmeticError):
    """An arithmetic cannot enclose a value, as of a logarithm whose argument may be negative."""


class Number(NamedTuple):
    """Some real number within `radius` of `middle`."""

    middle: fmpq
    radius: fmpq = fmpq(0)

    @classmethod
    def meant_by(cls, value: float) -> "Number":
        """A float stands for the short fraction or decimal that rounds to it, such as 4/9.

        Any other, such as √2, may stand for every number within two of its last bits.
        """
        exact = Fraction(value)
        for short in (exact.limit_denominator(10**6), Fraction(f"{value:.12g}")):
            if float(short) == value:
                return cls(fmpq(*short.as_integer_ratio()))
        return cls(fmpq(*exact.as_integer_ratio()), 2 * fmpq(*math.ulp(value).as_integer_ratio()))


@dataclass(frozen=True, eq=False)
class Formula:
    """An operation on its `parts`. `detail` is a variable's name, a Number, or an exponent."""

    operation: str
    parts: tuple["Formula", ...] = ()
    detail: Any = None
    is_symbolic = True

    @property
    def variables(self) -> set[str]:
        if self.operation == "variable":
            return {self.detail}
        return set().union(*(part.variables for part in self.parts))

    @property
    def exactly(self) -> fmpq | None:
        """Its value, if it is a plain rational number."""
        return self.detail.middle if self.operation == "number" and not self.detail.radius else None

    def __add__(self, other: Any) -> "Formula":
        return _combined("add", self, other)

    def __radd__(self, other: Any) -> "Formula":
        return _combined("add", other, self)

    def __sub__(self, other: Any) -> "Formula":
        return _combined("sub", self, other)

    def __rsub__(self, other: Any) -> "Formula":
        return _combined("sub", other, self)

    def __mul__(self, other: Any) -> "Formula":
        return _combined("mul", self, other)

    def __rmul__(self, other: Any) -> "Formula":
        return _combined("mul", other, self)

    def __truediv__(self, other: Any) -> "Formula":
        return _combined("truediv", self, other)

    def __rtruediv__(self, other: Any) -> "Formula":
        return _combined("truediv", other, self)

    def __neg__(self) -> "Formula":
        return Formula("neg", (self,))

    def __pos__(self) -> "Formula":
        return self

    def __abs__(self) -> "Formula":
        return self if self >= 0 else -self

    def __pow__(self, other: Any) -> "Formula":
        exponent = formula(other).exactly
        if exponent is None:
            return (other * self.log()).exp()
        if exponent == 0:
            return formula(1)
        is_fixed = self.exactly == 1 or exponent == 1 or (self.exactly == 0 and exponent > 0)
        return self if is_fixed else Formula("power", (self,), exponent)

    def __rpow__(self, other: Any) -> "Formula":
        return formula(other) ** self

    def sqrt(self) -> "Formula":
        return self**0.5

    def exp(self) -> "Formula":
        return formula(1) if self.exactly == 0 else Formula("exp", (self,))

    def log(self) -> "Formula":
        return formula(0) if self.exactly == 1 else Formula("log", (self,))

    def __ge__(self, other: Any) -> bool:
        return _PATH.get().decide(self - other, on_equality=True)

    def __gt__(self, other: Any) -> bool:
        return _PATH.get().decide(self - other, on_equality=False)

    def __le__(self, other: Any) -> bool:
        return formula(other) >= self

    def __lt__(self, other: Any) -> bool:
        return formula(other) > self

    def __eq__(self, other: object) -> NoReturn:
        _refuse("it tests a divergence for equality")

    def __bool__(self) -> NoReturn:
        _refuse("it tests a divergence for equality")

    def __float__(self) -> NoReturn:
        _refuse("it turns a divergence into a float, as the functions of math and SciPy do")

    __hash__ = object.__hash__

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__" or options or ufunc.__name__ not in _UFUNCS:
            _refuse(f"it calls {ufunc.__name__}")
        return _UFUNCS[ufunc.__name__](*map(formula, inputs))


_UFUNCS: dict[str, Callable[..., Any]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "power": operator.pow,
    "negative": operator.neg,
    "positive": operator.pos,
    "greater": operator.gt,
    "greater_equal": operator.ge,
    "less": operator.lt,
    "less_equal": operator.le,
    "absolute": abs,
    "minimum": min,
    "maximum": max,
    "sqrt": Formula.sqrt,
    "exp": Formula.exp,
    "log": Formula.log,
    "square": lambda x: x**2,
    "cbrt": lambda x: x ** (1 / 3),
    "expm1": lambda x: x.exp() - 1,
    "log1p": lambda x: (1 + x).log(),
    "log2": lambda x: x.log() / formula(2).log(),
    "log10": lambda x: x.log() / formula(10).log(),
    "sinh": lambda x: (x.exp() - (-x).exp()) / 2,
    "cosh": lambda x: (x.exp() + (-x).exp()) / 2,
    "tanh": lambda x: 1 - 2 / ((2 * x).exp() + 1),
    "arctanh": lambda x: ((1 + x).log() - (1 - x).log()) / 2,
}


def variable(name: str) -> Formula:
    return Formula("variable", detail=name)


def formula(value: Any) -> Formula:
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    if isinstance(value, Formula):
        return value
    if isinstance(value, int | fmpq):
        value = Number(fmpq(value))
    elif isinstance(value, Real) and math.isfinite(value):
        value = Number.meant_by(float(value))
    if not isinstance(value, Number):
        _refuse(f"it computes with {value!r}, which is not one finite number")
    return Formula("number", detail=value)


def _combined(operation: str, first: Any, second: Any) -> Formula:
    parts = formula(first), formula(second)
    a, b = (part.exactly for part in parts)
    if a is None or b is None or (operation == "truediv" and b == 0):
        return Formula(operation, parts)
    return formula(getattr(operator, operation)(a, b))


@dataclass
class _Path:
    choices: list[bool]
    conditions: list[Formula] = field(default_factory=list)
    refusal: str = ""

    def decide(self, margin: Formula, on_equality: bool) -> bool:
        if (exact := margin.exactly) is not None:
            return exact > 0 or (exact == 0 and on_equality)
        if len(self.conditions) >= _MOST_COMPARISONS:
            _refuse("it makes too many comparisons")
        if len(self.conditions) == len(self.choices):
            self.choices.append(True)
        choice = self.choices[len(self.conditions)]
        self.conditions.append(margin if choice else -margin)
        return choice


_PATH: ContextVar[_Path] = ContextVar("path")


def _refuse(reason: str) -> NoReturn:
    # It is noted too, since a function that caught the error would go on as it does for no law.
    _PATH.get(_Path([])).refusal = reason
    raise Untraceable(reason)


def branches(run: Callable[[], T]) -> list[tuple[list[Formula], T]]:
    """Each result of `run`, with the formulas that are at least 0 wherever it gives that result."""
    found: list[tuple[list[Formula], T]] = []
    pending: list[list[bool]] = [[]]
    while pending:
        path = _Path(pending.pop())
        given, token = len(path.choices), _PATH.set(path)
        try:
            found.append((path.conditions, run()))
        finally:
            _PATH.reset(token)
            if path.refusal:
                raise Untraceable(path.refusal)
        if len(found) > _MOST_BRANCHES:
            raise Untraceable("it makes too many comparisons")
        pending += [[*path.choices[:at], False] for at in range(given, len(path.choices))]
    return found


class Arithmetic(Protocol[T]):
    """A way to enclose values. Each operation may raise `Undefined`."""

    def number(self, value: Number) -> T: ...
    def add(self, a: T, b: T) -> T: ...
    def mul(self, a: T, b: T) -> T: ...
    def power(self, a: T, exponent: fmpq) -> T: ...
    def exp(self, a: T) -> T: ...
    def log(self, a: T) -> T: ...


def evaluator(arithmetic: Arithmetic[T], values: Mapping[str, T]) -> Callable[[Formula], T]:
    """A function that evaluates formulas at these values, and each shared part once."""
    known: dict[int, tuple[Formula, T]] = {}

    def negative(a: T) -> T:
        return arithmetic.mul(arithmetic.number(Number(fmpq(-1))), a)

    def compute(node: Formula) -> T:
        parts = [value(part) for part in node.parts]
        match node.operation:
            case "variable":
                return values[node.detail]
            case "number":
                return arithmetic.number(node.detail)
            case "neg":
                return negative(parts[0])
            case "sub":
                return arithmetic.add(parts[0], negative(parts[1]))
            case "truediv":
                return arithmetic.mul(parts[0], arithmetic.power(parts[1], fmpq(-1)))
            case "power":
                return arithmetic.power(parts[0], node.detail)
            case _:
                return getattr(arithmetic, node.operation)(*parts)

    def value(node: Formula) -> T:
        if id(node) not in known:
            known[id(node)] = node, compute(node)  # the node is kept, or its id could be reused
        return known[id(node)][1]

    return value


def substituted(node: Formula, values: Mapping[str, Any]) -> Formula:
    if node.operation == "variable":
        return formula(values.get(node.detail, node))
    parts = [substituted(part, values) for part in node.parts]
    match node.operation:
        case "number":
            return node
        case "power":
            return parts[0] ** node.detail
        case "exp" | "log":
            return getattr(parts[0], node.operation)()
        case "mul" if parts[0].exactly == 1:
            return parts[1]
        case _:
            return getattr(operator, node.operation)(*parts)
