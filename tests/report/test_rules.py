import numpy as np
import pytest

from qverdict.report import rules


@pytest.mark.parametrize(
    ("rule", "given", "expected"),
    [
        (rules.flag(), "true", True),
        (rules.flag(), "False", False),
        (rules.number(0), "1e-3", 0.001),
        (rules.integer(2, 20), "20", 20),
        (rules.integer(), "1e3", 1000),
        (rules.number(), np.int64(2), 2.0),
        (rules.optional(rules.text()), "", None),
        (rules.optional(rules.flag()), "no", False),
        (rules.either(rules.choice(-1), rules.integer(1)), "2", 2),
        (rules.text(), 2024, "2024"),
        (rules.choice(14, 18), "18", 18),
        (rules.list_of(rules.integer()), "[1,2]", [1, 2]),
        (rules.list_of(rules.integer()), 3, [3]),
        (rules.list_of(rules.text()), 'a b, "c,d"', ["a b", "c,d"]),
        (rules.optional(rules.integer()), "None", None),
        (rules.optional(rules.text()), "None", "None"),
        (rules.either(rules.choice("auto"), rules.number(0)), "0.5", 0.5),
    ],
)
def test_command_line_text_is_converted(rule, given, expected):
    value = rules.check({"x": rule}, {"x": given})["x"]
    assert value == expected
    assert type(value) is type(expected)


@pytest.mark.parametrize(
    ("rule", "given", "requirement"),
    [
        (rules.integer(2, 20), 21, "a whole number from 2 to 20"),
        (rules.integer(), 1.5, "a whole number"),
        (rules.integer(), True, "a whole number"),
        (rules.number(0, exclusive=True), 0, "a number above 0"),
        (rules.integer(), 2**53 + 1, "a whole number"),
        (rules.number(), 10**400, "a number"),
        (rules.choice(1, 2), True, "one of 1, 2"),
        (rules.number(), "nan", "a number"),
        (rules.flag(), "maybe", "true or false"),
        (rules.choice("a", "b"), "c", "one of 'a', 'b'"),
        (rules.list_of(rules.integer(), 2, 2), [1], "a list of 2, each a whole number"),
    ],
)
def test_an_error_names_the_parameter_the_requirement_and_the_value(rule, given, requirement):
    with pytest.raises(ValueError, match="must be") as error:
        rules.check({"x": rule}, {"x": given})
    assert str(error.value) == f"x must be {requirement}, got {given!r}"


@pytest.mark.parametrize("rule", [rules.list_of(rules.text()), rules.optional(rules.text())])
def test_a_name_that_papermill_took_for_a_number_is_rejected_with_advice(rule):
    with pytest.raises(ValueError, match=r"1\.10 arrives as 1\.1.* -r drop"):
        rules.check({"drop": rule}, {"drop": 1.10})
