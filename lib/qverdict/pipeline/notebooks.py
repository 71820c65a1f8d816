"""Read a notebook's parameters and metadata without running it."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from qverdict.report import rules
from qverdict.report.cells import get_code_cells, read_parameters
from qverdict.report.locations import NOTEBOOKS


@dataclass(frozen=True)
class Metadata:
    """A notebook's instructions to the runner, from the key ``qverdict`` of its metadata."""

    front_page: bool = False
    """The notebook is the book's first page. It runs last, because it reads the other chapters' records."""
    alone: bool = False
    """The notebook measures times, so no other notebook runs concurrently."""
    seconds: float = 0
    """The approximate run time. The longest notebooks start first."""
    sweep: str | None = None
    """The parameter that names a sweep, whose results the notebook presents."""
    tables: str | None = None
    """The notebook is behind ``qverdict report``, for "one" table or for "several"."""
    command: str | None = None
    """The notebook is behind this subcommand of ``qverdict``."""
    files: Sequence[str] = ("data", "circuit")
    """The parameters that may name files, whose content is then part of the cache key."""
    exports: Sequence[str] = ()
    """The files of the run record that are copied to the output directory, beside ``report.html``."""
    headline: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """The metrics that a sweep shows by default, each with the fields of :class:`sweeps.Metric`."""


@dataclass(frozen=True)
class Notebook:
    """A notebook's JSON ``source``, with the defaults and the rules of its parameters."""

    name: str
    source: str
    defaults: dict[str, Any]
    rules: dict[str, rules.Rule]
    metadata: Metadata

    @property
    def descriptions(self) -> dict[str, str]:
        """The comment after each parameter's default."""
        code = "\n".join(get_code_cells(self.source, "parameters"))
        return dict(re.findall(r"^(\w+)\b.*?  # (.*)$", code, re.MULTILINE))

    def convert_values(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Validate and convert the ``values`` of some of the parameters."""
        rules.check_names(values, self.rules)
        return rules.check({name: self.rules[name] for name in values}, values)

    def get_overrides(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Validate and convert ``values``, and return those that differ from the defaults."""
        converted = self.convert_values(values)
        return {name: value for name, value in converted.items() if value != self.defaults[name]}


def read_notebook(path: Path) -> Notebook:
    """Read a notebook, running only its cells tagged ``parameters`` and ``rules``."""
    source = path.read_text(encoding="utf-8")
    return Notebook(path.stem, source, *read_parameters(source), _read_metadata(source))


def read_bundled_notebook(name: str) -> Notebook:
    """Read one of the notebooks that come with qverdict."""
    paths = {path.stem: path for path in sorted(NOTEBOOKS.glob("*.ipynb"))}
    rules.check_names([name], paths, "notebook")
    return read_notebook(paths[name])


def find_notebook(**metadata: object) -> Notebook:
    """Read the bundled notebook whose metadata has these values."""
    for path in sorted(NOTEBOOKS.glob("*.ipynb")):
        if metadata.items() <= vars(_read_metadata(path.read_text(encoding="utf-8"))).items():
            return read_notebook(path)
    raise FileNotFoundError(f"no notebook in {NOTEBOOKS} has the metadata {metadata}")


def _read_metadata(source: str) -> Metadata:
    values = json.loads(source)["metadata"].get("qverdict", {})
    rules.check_names(values, [each.name for each in fields(Metadata)], "metadata key")
    return Metadata(**values)
