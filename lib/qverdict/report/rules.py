"""Validation rules for a notebook's parameters.

papermill and the command line pass numbers, booleans and lists as text, so a rule also converts its value.

>>> check({"qubits": list_of(integer(1, 4)), "quick": flag()}, {"qubits": "[1, 2]", "quick": "true"})
{'qubits': [1, 2], 'quick': True}
"""

import csv
import difflib
import os
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from pydantic_core import CoreSchema, SchemaValidator, core_schema
from pydantic_core.core_schema import no_info_before_validator_function as preprocess

MAX_EXACT_INTEGER = 2**53


class Rule(NamedTuple):
    """A requirement in words, for error messages, and the pydantic schema that enforces it."""

    requirement: str
    schema: CoreSchema
    is_flag: bool = False

    def convert(self, value: object) -> Any:
        """Return the converted ``value``, or raise ValueError."""
        return SchemaValidator(self.schema).validate_python(value)


def check(rules: Mapping[str, Rule], values: Mapping[str, Any]) -> dict[str, Any]:
    """Return the converted value of each parameter that has a rule."""
    converted = {}
    for name, rule in rules.items():
        if name not in values:
            raise ValueError(f"the parameter {name} is not set: it must be {rule.requirement}")
        try:
            converted[name] = rule.convert(values[name])
        except ValueError:
            hint = _get_quoting_hint(name, rule, values[name])
            raise ValueError(f"{name} must be {rule.requirement}, got {values[name]!r}{hint}") from None
    return converted


def check_names(names: Iterable[str], valid: Collection[str], kind: str = "parameter") -> None:
    """Raise ValueError for a name that is not in ``valid``, and suggest the closest valid name."""
    for name in names:
        if name not in valid:
            closest = difflib.get_close_matches(str(name), list(valid), n=1)
            hint = f" (did you mean {closest[0]!r}?)" if closest else ""
            raise ValueError(f"unknown {kind} {name!r}{hint}; the {kind}s are {', '.join(valid)}")


def text() -> Rule:
    """A string. Integers are accepted too, because papermill reads a column named 2024 as one."""

    def convert(value: object) -> object:
        return str(value) if isinstance(value, int | os.PathLike) else value

    return Rule("text", preprocess(convert, core_schema.is_instance_schema(str)))


def flag() -> Rule:
    """True or false, also written as yes/no or 1/0."""
    return Rule("true or false", core_schema.bool_schema(), is_flag=True)


def number(low: float | None = None, high: float | None = None, *, exclusive: bool = False) -> Rule:
    """A finite number from ``low`` to ``high``. ``exclusive`` excludes the bounds themselves."""
    bounds: dict[str, Any] = {"gt": low, "lt": high} if exclusive else {"ge": low, "le": high}
    schema = core_schema.float_schema(allow_inf_nan=False, **bounds)
    schema_without_booleans = preprocess(lambda value: None if isinstance(value, bool) else value, schema)
    return Rule("a number" + _format_bounds(low, high, exclusive), schema_without_booleans)


def integer(low: int | None = None, high: int | None = None) -> Rule:
    """An integer from ``low`` to ``high``, also written as 1e3."""
    exact_integer = core_schema.int_schema(gt=-MAX_EXACT_INTEGER, lt=MAX_EXACT_INTEGER)
    schema = core_schema.chain_schema([number(low, high).schema, exact_integer])
    return Rule("a whole number" + _format_bounds(low, high, exclusive=False), schema)


def choice(*choices: object) -> Rule:
    """One of ``choices``, or its string form."""
    by_text = {str(option): option for option in choices}
    schema = preprocess(lambda value: by_text.get(str(value), ...), core_schema.literal_schema([*choices]))
    listed = ", ".join(map(repr, choices))
    return Rule(f"one of {listed}" if len(choices) > 1 else listed, schema)


def list_of(rule: Rule, minimum: int = 0, maximum: int | None = None) -> Rule:
    """A list of ``minimum`` to ``maximum`` items, given as a list, one value, ``[a, b]`` or ``a,b``."""
    size = f" of {minimum} or more" if minimum else ""
    if maximum is not None:
        size = f" of {maximum}" if minimum == maximum else f" of {minimum} to {maximum}"
    schema = core_schema.list_schema(rule.schema, min_length=minimum, max_length=maximum)
    return Rule(f"a list{size}, each {rule.requirement}", preprocess(_parse_list, schema))


def either(*alternatives: Rule) -> Rule:
    """A value that one of the ``alternatives`` accepts. The first that accepts it converts it."""
    schema = core_schema.union_schema([rule.schema for rule in alternatives], mode="left_to_right")
    return Rule(" or ".join(rule.requirement for rule in alternatives), schema)


def optional(rule: Rule) -> Rule:
    """``rule``, or None. An empty string is None, and so is the word itself unless ``rule`` accepts it."""
    word = preprocess(lambda value: None if str(value).lower() in ("none", "null") else ..., {"type": "none"})
    union = either(rule, Rule("None", word))
    schema = preprocess(
        lambda value: None if value == "" else value, core_schema.nullable_schema(union.schema)
    )
    return Rule(union.requirement, schema, rule.is_flag)


def _get_quoting_hint(name: str, rule: Rule, value: object) -> str:
    """Return advice if ``value`` is a float that ``rule`` would have accepted as a string."""
    with suppress(ValueError):
        if isinstance(value, float):
            rule.convert(str(value))
            return (
                ", which was parsed as a number (1.10 arrives as 1.1): "
                f"put it in quotes, or give papermill -r {name} in place of -p {name}"
            )
    return ""


def _parse_list(value: object) -> list[Any]:
    if isinstance(value, list | tuple | range):
        return list(value)
    if not isinstance(value, str):
        return [value]
    if value.startswith("[") and value.endswith("]"):
        import yaml

        try:
            return list(yaml.load(value, yaml.BaseLoader))
        except yaml.YAMLError as error:
            raise ValueError(f"{value!r} is not a list") from error
    return next(csv.reader([value.replace("\n", " ")], skipinitialspace=True))


def _format_bounds(low: float | None, high: float | None, exclusive: bool) -> str:
    if low is not None and high is not None:
        return f" above {low} and below {high}" if exclusive else f" from {low} to {high}"
    if low is not None:
        return f" above {low}" if exclusive else f" of at least {low}"
    if high is not None:
        return f" below {high}" if exclusive else f" of at most {high}"
    return ""
