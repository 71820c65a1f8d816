"""Read and rewrite a notebook's code cells, and derive the name of a run's record from them."""

import ast
import json
from collections.abc import Collection, Iterable, Mapping
from functools import cache
from typing import Any

from qverdict.report.locations import NOTEBOOKS
from qverdict.report.records import compute_checksum, to_json
from qverdict.report.rules import Rule, check


def get_code_cells(source: str, *tags: str) -> list[str]:
    """Return the code in a notebook's JSON ``source``: of every cell, or of those with one of ``tags``."""
    cells = [cell for cell in json.loads(source)["cells"] if cell["cell_type"] == "code"]
    selected = [cell for cell in cells if not tags or set(tags) & set(cell["metadata"].get("tags", ()))]
    return ["".join(cell["source"]) for cell in selected]


def read_parameters(source: str) -> tuple[dict[str, Any], dict[str, Rule]]:
    """Return the parameters' defaults and rules, by running the cells tagged ``parameters`` and ``rules``."""
    namespace: dict[str, Any] = {}
    for code in get_code_cells(source, "parameters", "rules"):
        exec(code, namespace)
    if "RULES" not in namespace:
        raise ValueError("the notebook has no cell tagged 'rules' that defines RULES")
    return check(namespace["RULES"], namespace), namespace["RULES"]


def get_record_name(notebook: str, parameters: Mapping[str, Any], cells: Iterable[str] = ()) -> str:
    """Return the directory name of a run's record, whether the runner or a person started the run.

    An unchanged chapter has its own name. A checksum is appended if ``parameters`` or the executed ``cells``
    differ from those of the bundled notebook.

    >>> get_record_name("sweep", {"quick": False})
    'sweep'
    >>> len({"sweep", get_record_name("sweep", {"quick": True}), get_record_name("sweep", {}, ["x = 1"])})
    3
    """
    defaults, original_code = _read_bundled_chapter(notebook)
    changes = {
        name: value
        for name, value in sorted(parameters.items())
        if name not in defaults or value != defaults[name]
    }
    executed_code = _normalize_cells(tuple(cells), tuple(defaults))
    if original_code and executed_code and executed_code != original_code:
        changes["edited cells"] = sorted(executed_code ^ original_code)
    return f"{notebook}-{compute_checksum(to_json(changes))[:10]}" if changes else notebook


def replace_defaults(code: str, values: Mapping[str, Any]) -> str:
    """Return the parameters cell ``code`` with ``values`` as its defaults. Comments are preserved.

    >>> replace_defaults("a = 1  # One.", {"a": ["x"]}), replace_defaults("rate = 1e-3", {"rate": 0.001})
    ('a = ["x"]  # One.', 'rate = 1e-3')
    """
    lines = code.encode().splitlines(keepends=True)  # The syntax tree's offsets count bytes.
    for statement in reversed(ast.parse(code).body):
        name = _get_assigned_name(statement)
        default = getattr(statement, "value", None)
        if default is None or name not in values:
            continue
        literal = _format_literal(values[name])
        if ast.dump(ast.parse(literal, mode="eval").body) != ast.dump(default):
            prefix = lines[default.lineno - 1][: default.col_offset]
            suffix = lines[default.end_lineno - 1][default.end_col_offset :]
            lines[default.lineno - 1 : default.end_lineno] = [prefix + literal.encode() + suffix]
    return b"".join(lines).decode()


def get_injected_names(cells: Iterable[str]) -> list[str]:
    """Return the names that papermill's injected cell assigns. papermill only warns of an unknown name."""
    injected = [cell for cell in cells if cell.startswith("# Parameters\n")]
    statements = ast.parse(injected[-1]).body if injected else []
    return [name for name in map(_get_assigned_name, statements) if name]


@cache
def _read_bundled_chapter(notebook: str) -> tuple[dict[str, Any], frozenset[str]]:
    """Return the defaults and the normalised cells of the bundled notebook of this name, if there is one."""
    path = NOTEBOOKS / f"{notebook}.ipynb"
    if not path.is_file():
        return {}, frozenset()
    source = path.read_text(encoding="utf-8")
    defaults, _ = read_parameters(source)
    return defaults, _normalize_cells(tuple(get_code_cells(source)), tuple(defaults))


@cache
def _normalize_cells(cells: tuple[str, ...], parameters: Collection[str]) -> frozenset[str]:
    """Return ``cells`` without comments and formatting, omitting those that only assign ``parameters``."""
    normalized = set()
    for cell in cells:
        try:
            tree = ast.parse(cell)
        except SyntaxError:  # The cell had no effect.
            continue
        if not all(_get_assigned_name(statement) in parameters for statement in tree.body):
            normalized.add(ast.unparse(tree))
    return frozenset(normalized)


def _get_assigned_name(statement: ast.stmt) -> str:
    match statement:
        case ast.Assign(targets=[ast.Name(name)]) | ast.AnnAssign(target=ast.Name(name)):
            return name
    return ""


def _format_literal(value: object) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_format_literal, value))}]"
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else repr(value)
