"""Column names are kept as they are written."""

import pandas as pd


def test_long_name_is_not_truncated(loans, load_content):
    name = "How likely are you to recommend us to a friend or a colleague, " * 3 + "and why?"
    assert load_content(loans.assign(**{name: 1}), "default", drop=[name]).notes == [
        f"Dropped '{name}', as asked."
    ]


def test_special_characters_in_names_are_kept(loans, load_content):
    names = ["<script>", "{{x}} $a_b$", "=1+1", "年龄", "Доход"]
    frame = pd.concat([loans.iloc[:, :3], loans.iloc[:, :2], loans.iloc[:, 1:2], loans["default"]], axis=1)
    table = load_content(frame.set_axis([*names, "Доход", "y"], axis=1), "y", name='it\'s "my" table.csv')
    assert list(table.X.columns) == [*names, "Доход (6)"]
