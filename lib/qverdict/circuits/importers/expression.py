"""Record the arithmetic that turns a row into angles, and replay it on all rows at once.

An expression is plain data, so it can be saved, and it runs on NumPy or on JAX. Whatever cannot be
recorded faithfully raises a ``TypeError``, so that the caller can read the function another way.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from numbers import Real
from typing import Any, NoReturn

import numpy as np

from qverdict.arrays import Array

type Step = tuple[str, tuple[Any, ...]]
"""``("x", (column,))``, ``("weight", (index,))``, ``("constant", (value,))``, or a function's name
with the positions of the earlier steps that are its arguments."""
type Expression = tuple[tuple[Step, ...], tuple[int, ...]]
"""Steps, and the positions of the outputs among them."""

LEAVES = ("x", "weight", "constant")
_ELEMENTARY = (
    *("abs", "absolute", "fabs", "sign", "negative", "positive", "square", "sqrt", "cbrt", "reciprocal"),
    *("exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "logaddexp"),
    *("sin", "cos", "tan", "arcsin", "arccos", "arctan", "arctan2", "hypot"),
    *("sinh", "cosh", "tanh", "arcsinh", "arccosh", "arctanh", "deg2rad", "rad2deg", "radians", "degrees"),
    *("floor", "ceil", "trunc", "rint", "fmod", "remainder", "float_power", "copysign", "heaviside"),
    *("maximum", "minimum", "fmax", "fmin", "clip", "where"),
)
_UNARY = {"neg": "negative", "pos": "positive", "abs": "abs"}
_ARITHMETIC = {
    "add": "add",
    "sub": "subtract",
    "mul": "multiply",
    "truediv": "divide",
    "floordiv": "floor_divide",
    "pow": "power",
    "mod": "mod",
}
_PREDICATES = {
    "lt": "less",
    "le": "less_equal",
    "gt": "greater",
    "ge": "greater_equal",
    "eq": "equal",
    "ne": "not_equal",
    "and": "logical_and",
    "or": "logical_or",
}
"""Their values are kept as 0.0 and 1.0."""
FUNCTIONS = frozenset((*_ELEMENTARY, *_ARITHMETIC.values(), *_PREDICATES.values()))
_ALIASES = {"absolute": "abs", "remainder": "mod", "bitwise_and": "logical_and", "bitwise_or": "logical_or"}


class Recorder:
    """Collects steps, each distinct one once. ``plain`` symbols do not override NumPy's functions."""

    def __init__(self, plain: bool = False) -> None:
        self.plain = plain
        self.positions: dict[Step, int] = {}

    def symbol(self, name: str, *arguments: Any) -> Symbol:
        """Return the symbol for one step."""
        position = self.positions.setdefault((name, arguments), len(self.positions))
        return (Symbol if self.plain else NumpySymbol)(self, position, name)

    def get_position(self, value: Any) -> int:
        """Return the position of a symbol's step, recording a number as a constant."""
        return (value if isinstance(value, Symbol) else self.symbol("constant", float(value))).position

    def symbols(self, kind: str, shape: tuple[int, ...]) -> Array:
        """Return an array of symbols of one kind, ``"x"`` or ``"weight"``."""
        flat = np.array([self.symbol(kind, index) for index in range(np.prod(shape, dtype=int))])
        return flat.reshape(shape) if self.plain else flat.reshape(shape).view(Symbols)


def apply(name: str, *operands: Any) -> Any:
    """Record a function of symbols and real numbers, or compute it if there is no symbol among them."""
    symbols = [operand for operand in operands if isinstance(operand, Symbol)]
    if not symbols:
        return getattr(np, name)(*operands)[()]
    if not all(isinstance(operand, Symbol | Real | np.bool_) for operand in operands):
        raise TypeError(f"{name} can be recorded for real numbers only")
    has_boolean_operands = all(map(_is_boolean, operands[1:] if name == "where" else operands))
    if name == "add" and has_boolean_operands:
        raise TypeError("NumPy's sum of two booleans is either a count or an 'or'")
    recorder = symbols[0].recorder
    result = recorder.symbol(name, *map(recorder.get_position, operands))
    result.is_boolean = has_boolean_operands or name in _PREDICATES.values()
    return result


class _NumpyDispatch:
    """Overrides NumPy's functions, for a symbol and for an array of them."""

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        name = _ALIASES.get(ufunc.__name__, ufunc.__name__)
        (out,) = options.pop("out", (None,))
        has_mask = options.pop("where", True) is not True
        if has_mask or options.pop("dtype", None) not in (None, float, np.float64):
            raise TypeError("a mask or a change of type cannot be recorded")
        if name in FUNCTIONS:
            ufunc = np.frompyfunc(partial(apply, name), ufunc.nin, 1, identity=None)
        result = _as_symbols(getattr(ufunc, method)(*map(_as_objects, inputs), **options))
        if out is None:
            return result
        out[...] = result
        return out

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        if function in _REPLACEMENTS:
            return _REPLACEMENTS[function](*arguments, **options)
        # An empty array runs NumPy's own code for the function, which comes back to the ufuncs.
        return _as_symbols(np.empty(0).__array_function__(function, (np.ndarray,), arguments, options))


class Symbol:
    """A placeholder for a real number. In a plain array, NumPy's functions find its methods by name."""

    def __init__(self, recorder: Recorder, position: int, name: str) -> None:
        self.recorder = recorder
        self.position = position
        self.name = name
        self.is_boolean = False

    def __bool__(self) -> NoReturn:
        raise TypeError("the gates must not depend on the values in a row")

    def conjugate(self) -> Symbol:
        """Return the symbol itself, since it is real."""
        return self

    __hash__ = None  # type: ignore[assignment]


class NumpySymbol(_NumpyDispatch, Symbol):
    """A symbol that any of NumPy's recorded functions takes, in any position."""


class Symbols(_NumpyDispatch, np.ndarray):
    """An array of symbols and numbers."""


def _make_method(name: str, reflected: bool = False) -> Callable[..., Any]:
    def method(*operands: Any) -> Any:
        if not all(isinstance(operand, Symbol | Real | np.bool_) for operand in operands):
            return NotImplemented  # An array broadcasts itself, and an operator scales itself.
        return apply(name, *(operands[::-1] if reflected else operands))

    return method


for _name in _ELEMENTARY:
    setattr(Symbol, _name, _make_method(_name))
for _name, _function in (_UNARY | _PREDICATES | _ARITHMETIC).items():
    setattr(Symbol, f"__{_name}__", _make_method(_function))
for _name, _function in _ARITHMETIC.items():
    setattr(Symbol, f"__r{_name}__", _make_method(_function, reflected=True))


def _is_boolean(operand: Any) -> bool:
    return operand.is_boolean if isinstance(operand, Symbol) else isinstance(operand, bool | np.bool_)


def _as_objects(value: Any) -> Array:
    return np.asarray(value, dtype=object)


def _as_symbols(value: Any) -> Any:
    return value.view(Symbols) if type(value) is np.ndarray and value.dtype == object else value


def _where(condition: Any, if_true: Any, if_false: Any) -> Any:
    each = np.frompyfunc(partial(apply, "where"), 3, 1)
    return _as_symbols(each(_as_objects(condition), _as_objects(if_true), _as_objects(if_false)))


def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: Any = False) -> Any:
    if np.ndim(x) != 1 or ord not in (None, 1, 2, np.inf):
        raise TypeError("only the usual norms of a vector can be recorded")
    if ord in (None, 2):
        return np.sqrt(np.sum(x * x, keepdims=keepdims))
    return np.sum(abs(x), keepdims=keepdims) if ord == 1 else np.max(abs(x), keepdims=keepdims)


def _allclose(a: Any, b: Any, **_: Any) -> bool:
    """Return False for a norm and 1, so that ``AmplitudeEmbedding`` normalises every row."""
    if isinstance(a, Symbol) and a.name == "sqrt" and isinstance(b, float) and b == 1:
        return False
    raise TypeError("the gates must not depend on the values in a row")


def _clip(a: Any, a_min: Any = None, a_max: Any = None) -> Any:
    raised = a if a_min is None else np.maximum(a, a_min)
    return raised if a_max is None else np.minimum(raised, a_max)


def _nan_to_num(x: Any, nan: float = 0.0, posinf: float | None = None, neginf: float | None = None) -> Any:
    largest = np.finfo(float).max
    x = _where(x == np.inf, largest if posinf is None else posinf, x)
    x = _where(x == -np.inf, -largest if neginf is None else neginf, x)
    return _where(x != x, nan, x)


_REPLACEMENTS: dict[Any, Callable[..., Any]] = {
    np.where: _where,
    np.clip: _clip,
    np.linalg.norm: _norm,
    np.round: lambda a, decimals=0: np.rint(a * 10.0**decimals) / 10.0**decimals,
    np.allclose: _allclose,
    np.nan_to_num: _nan_to_num,
}


def prune_steps(steps: Sequence[Step], outputs: Sequence[int]) -> Expression:
    """Return only the steps that ``outputs`` depend on, and the outputs' new positions."""
    needed = set(outputs)
    for position, (name, arguments) in reversed(list(enumerate(steps))):
        if position in needed and name not in LEAVES:
            needed.update(arguments)
    new_positions = {position: index for index, position in enumerate(sorted(needed))}
    pruned = []
    for name, arguments in (steps[position] for position in new_positions):
        if name not in LEAVES:
            arguments = tuple(new_positions[each] for each in arguments)
        pruned.append((name, arguments))
    return tuple(pruned), tuple(new_positions[position] for position in outputs)


def replay(steps: tuple[Step, ...], outputs: tuple[int, ...], X: Array, weights: Array | None) -> Array:
    """Return the values of the steps at ``outputs``, of shape (rows, outputs), in the namespace of ``X``.

    >>> recorder = Recorder()
    >>> angle = 2 * recorder.symbol("x", 0) - recorder.symbol("x", 1)
    >>> replay(tuple(recorder.positions), (angle.position,), np.array([[1.0, 5.0], [4.0, 1.0]]), None)
    array([[-3.],
           [ 7.]])
    """
    xp = X.__array_namespace__()
    flat = xp.zeros(0) if weights is None else xp.reshape(xp.asarray(weights), (-1,))
    leaves = {"x": lambda column: X[:, column], "weight": flat.__getitem__, "constant": float}
    values: list[Array] = []
    for name, arguments in steps:
        if name in leaves:
            value = leaves[name](*arguments)
        elif name in FUNCTIONS:  # Steps may come from a file, so their names must reach nothing else.
            value = getattr(xp, name)(*(values[position] for position in arguments))
        else:
            raise ValueError(f"the angles use {name!r}, which this qverdict does not know: upgrade it")
        values.append(value * 1.0 if name in _PREDICATES.values() else value)
    return xp.stack([xp.broadcast_to(values[position], X.shape[:1]) for position in outputs], axis=1)


@contextmanager
def use_jax_on_cpu() -> Iterator[None]:
    """Let JAX compute angles in float64 on the CPU, where the simulators read them."""
    import jax

    with jax.enable_x64(True), jax.default_device("cpu"):
        yield
