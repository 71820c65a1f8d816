"""The interface for notebooks: validate the parameters, display the page, and write the run record."""

from __future__ import annotations  # Otherwise inspect.signature fails on the imports for type checkers.

import html
import importlib.util
import json
import os
import platform
import re
import sys
import sysconfig
import time
from collections.abc import Callable, Iterator, Mapping, MutableMapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, cast

from IPython.display import HTML, DisplayHandle, Image, Markdown, display

from qverdict.report import records
from qverdict.report.cells import get_injected_names, get_record_name
from qverdict.report.locations import (
    CHAPTERS_VARIABLE,
    NOTEBOOKS,
    PACKAGE,
    RECORD_VARIABLE,
    get_build_directory,
)
from qverdict.report.outputs import BUILD, write_outputs
from qverdict.report.rules import Rule, check, check_names
from qverdict.report.text import get_first_sentence
from qverdict.style import use_style

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from qverdict.data.table import Table
    from qverdict.report.tables import Format

QUICK_NOTE = (
    "*This is a quick run. It shows that everything works, and is too small to draw conclusions from.*"
)


def start(
    name: str,
    rules: Mapping[str, Rule],
    namespace: MutableMapping[str, Any],
    quick: Mapping[str, Any] | None = None,
) -> Run:
    """Validate and convert the parameters in ``namespace``, the notebook's globals, and begin a run.

    ``quick`` holds the values that parameters take in a quick run, unless papermill has set them.
    The package ``helpers`` of the bundled notebooks becomes importable.
    """
    history = namespace.get("In", [])
    injected_names = get_injected_names(history)
    check_names(injected_names, rules)
    parameters = requested = check(rules, namespace)
    if parameters.get("quick"):
        quick_values = {key: value for key, value in (quick or {}).items() if key not in injected_names}
        parameters = check(rules, parameters | quick_values)
    namespace.update(parameters)
    # A bundled notebook imports the bundled ``helpers``. Any other prefers a user's module of that name.
    if str(NOTEBOOKS) not in sys.path:
        is_bundled = (NOTEBOOKS / f"{name}.ipynb").is_file()
        sys.path.insert(0 if is_bundled else len(sys.path), str(NOTEBOOKS))
    use_style()
    return Run(name, parameters, requested, history)


class Run:
    """One execution of a notebook. Nothing is written to disk before :meth:`finish`.

    ``parameters`` holds the values in use. The record's name depends on the ``requested`` values, which
    precede the changes of a quick run, and on the ``history`` of executed cells.

    Attributes
    ----------
    metrics : dict
        Results that the same parameters always reproduce.
    times : dict
        Durations in seconds, which vary between runs.
    """

    def __init__(
        self,
        name: str,
        parameters: Mapping[str, Any],
        requested: Mapping[str, Any] | None = None,
        history: Sequence[str] = (),
    ) -> None:
        self.name = name
        self.parameters = dict(parameters)
        self.metrics: dict[str, Any] = {}
        self.times: dict[str, Any] = {}
        self._requested = dict(requested or parameters)
        self._history = history
        self._table_checksums: dict[str, str] = {}
        self._files: dict[str, bytes] = {}
        self._bundled_tables: list[str] = []
        self._dependencies: dict[str, str] = {}
        self._answer = ""
        self._start_time = time.perf_counter()
        self._answer_display = DisplayHandle()
        self._answer_display.display(_wrap("answer", "*The answer appears here when the notebook has run.*"))

    def data(self, table: Table) -> None:
        """Record the checksum of an input table."""
        self._table_checksums[table.name] = table.checksum
        if table.path and table.path.resolve().is_relative_to(PACKAGE):
            self._bundled_tables.append(table.path.resolve().relative_to(PACKAGE).as_posix())

    def depends_on(self, path: Path) -> None:
        """Make this run stale when the file at ``path`` is changed, created or deleted."""
        relative_path = os.path.relpath(path.resolve(), get_build_directory().resolve())
        self._dependencies[relative_path] = records.compute_checksum(path)

    @contextmanager
    def track_opened_files(self) -> Iterator[None]:
        """Make this run depend on each file that Python reads in the block, except installed libraries."""
        paths: list[str] = []
        is_tracking = True  # An audit hook cannot be removed.

        def record_read(event: str, arguments: tuple[Any, ...]) -> None:
            if is_tracking and event == "open":
                file, _, flags = arguments
                if not isinstance(file, int) and flags & os.O_ACCMODE == os.O_RDONLY:
                    paths.append(os.fsdecode(file))

        sys.addaudithook(record_read)
        try:
            yield
        finally:
            is_tracking = False
        for path in filter(_is_user_file, map(_get_source_path, set(paths))):
            self.depends_on(path)

    def chapter(self, name: str) -> dict[str, Any]:
        """Return the record of another chapter of the same book."""
        default_name = get_record_name(name, {"quick": self.parameters.get("quick", False)})
        directories = json.loads(os.environ.get(CHAPTERS_VARIABLE, "{}"))
        directory = Path(directories.get(name, get_build_directory() / "runs" / default_name))
        self.depends_on(directory / records.RESULTS)
        return records.read_record(directory)

    def say(self, markdown: str) -> None:
        """Show Markdown. Pass a user's text through :func:`qverdict.report.text.escape` first."""
        display(Markdown(markdown + "\n"))

    def title(self, markdown: str) -> None:
        """Give the page this title in place of the notebook's first heading."""
        self.say(f"# {markdown}")

    def answer(self, markdown: str) -> None:
        """Show the chapter's answer at the top of the page."""
        self._answer = markdown
        note = f"\n\n{QUICK_NOTE}" if self.parameters.get("quick") else ""
        self._answer_display.update(_wrap("answer", markdown + note))

    def table(
        self,
        name: str,
        frame: pd.DataFrame,
        caption: str = "",
        formats: Mapping[Any, Format] | None = None,
        show: bool = True,
    ) -> None:
        """Show a table under its Markdown caption, and record it as ``name.csv``. Cells are literal text."""
        from qverdict.report.tables import format_csv_table, format_html_table

        self.keep(f"{name}.csv", format_csv_table(frame))
        if show and caption:
            display(_wrap("caption qv-above", caption))
        if show:
            display(HTML(format_html_table(frame, formats)))

    def figure(self, name: str, figure: Figure | Axes, caption: str = "") -> None:
        """Show a figure, or that of some axes, above its Markdown caption, and record it as PNG and PDF.

        The caption's first sentence is the image's alternative text.
        """
        from qverdict.report.figures import describe_axes, render_figure

        figure = cast("Figure", figure.get_figure(root=True))
        alt = get_first_sentence(caption) or describe_axes(figure) or name.replace("_", " ")
        rendered = render_figure(figure)
        self.keep(f"{name}.png", rendered.png)
        self.keep(f"{name}.pdf", rendered.pdf)
        display(
            Image(rendered.png, width=rendered.width, alt=alt, metadata={"min_width": rendered.min_width})
        )
        if caption:
            display(_wrap("caption", caption))

    def keep(self, filename: str, content: bytes | Callable[[Path], None]) -> None:
        """Add a file to the record. ``content`` is its bytes, or a function that writes it to a path."""
        if not re.fullmatch(r"\w[\w.-]*", filename):
            raise ValueError(f"filename must consist of letters, digits, '_', '.' and '-', got {filename!r}")
        if callable(content):
            with TemporaryDirectory(prefix="qverdict-") as directory:
                content(Path(directory, filename))
                content = Path(directory, filename).read_bytes()
        self._files[filename] = content

    @contextmanager
    def timed(self, name: str) -> Iterator[None]:
        """Store the seconds that the block takes in ``times[name]``."""
        start_time = time.perf_counter()
        yield
        self.times[name] = time.perf_counter() - start_time

    def finish(self) -> None:
        """Write the record, and end the page with the parameters and versions that reproduce the run."""
        record = {
            "format_version": records.FORMAT_VERSION,
            "notebook": self.name,
            "parameters": {name: _remove_directories(value) for name, value in self.parameters.items()},
            "seed": self.parameters.get("seed"),
            "data": self._table_checksums,
            "versions": {"python": platform.python_version()} | records.get_package_versions(),
            "answer": self._answer,
            "metrics": self.metrics,
            "times": self.times | {"notebook": time.perf_counter() - self._start_time},
            "files": sorted(self._files),
        }
        dependencies = {"bundled": self._bundled_tables, "files": self._dependencies}
        files = self._files | {
            records.DEPENDENCIES: records.to_json(dependencies),
            records.RESULTS: records.to_json(record),
        }
        if RECORD_VARIABLE in os.environ:
            write_outputs(Path(os.environ[RECORD_VARIABLE]), files, BUILD)
        else:
            directory = (
                get_build_directory() / "runs" / get_record_name(self.name, self._requested, self._history)
            )
            write_outputs(directory, files, BUILD)
            print(f"The record of this run is in {directory}")
        display(_format_provenance(record))


def _get_source_path(opened_path: str) -> Path:
    """Return a file's absolute path. For cached bytecode, return the path of its source."""
    with suppress(ValueError):
        opened_path = importlib.util.source_from_cache(opened_path)
    return Path(opened_path).resolve()


def _is_user_file(path: Path) -> bool:
    system_directories = ("/proc", "/sys", sysconfig.get_path("stdlib"))
    is_system_file = any(path.is_relative_to(Path(directory).resolve()) for directory in system_directories)
    return path.is_file() and not is_system_file and {"site-packages", "__pycache__"}.isdisjoint(path.parts)


def _remove_directories(value: Any) -> Any:
    """Reduce a path to its last component, because a record may be shared with other people."""
    if isinstance(value, list):
        return [_remove_directories(item) for item in value]
    with suppress(OSError, RuntimeError):
        if isinstance(value, str) and (path := Path(value).expanduser()).name:
            is_path = path.exists() or (path.suffix and (path.is_absolute() or path.parent.is_dir()))
            return path.name if is_path else value
    return value


def _wrap(css_class: str, markdown: str) -> Markdown:
    return Markdown(f'<div class="qv-{css_class}">\n\n{markdown}\n\n</div>\n')


def _format_provenance(record: Mapping[str, Any]) -> HTML:
    lines = {
        "Parameters": ", ".join(f"{name} = {value!r}" for name, value in record["parameters"].items()),
        "Data checksums": ", ".join(f"{name} {checksum[:16]}" for name, checksum in record["data"].items()),
        "Versions": ", ".join(f"{name} {version}" for name, version in record["versions"].items()),
    }
    body = "".join(f"<p><b>{title}:</b> {html.escape(line)}</p>" for title, line in lines.items() if line)
    return HTML(
        '<details class="qv-provenance tex2jax_ignore mathjax_ignore">'
        f"<summary>What this page was run with</summary>{body}</details>"
    )
