"""Render a figure as PNG and PDF, and compute the widths at which a page may show it."""

import io
import math
from typing import NamedTuple

from matplotlib import pyplot as plt
from matplotlib.figure import Figure
from matplotlib.text import Text

FILE_DPI = 160
PAGE_DPI = 100
POINTS_PER_INCH = 72
TRUETYPE = 42  # Publishers reject matplotlib's default, Type 3 fonts.
DEFAULT_FONT_POINTS = 10
MIN_TEXT_PIXELS = 8.5
"""A figure scrolls, and shrinks no further, when its text would become smaller than this."""


class RenderedFigure(NamedTuple):
    """A figure's files, with its preferred and its minimum width on a page, in pixels."""

    png: bytes
    pdf: bytes
    width: int
    min_width: int


def render_figure(figure: Figure) -> RenderedFigure:
    """Render ``figure``, and close it."""
    figure.set_dpi(FILE_DPI)
    if layout_engine := figure.get_layout_engine():
        layout_engine.execute(figure)
    box = figure.get_tightbbox().padded(0.08)
    png, pdf = io.BytesIO(), io.BytesIO()
    with plt.rc_context({"figure.constrained_layout.use": False, "pdf.fonttype": TRUETYPE}):
        # The layout is the slow step, so both files share it.
        figure.set_layout_engine(None)
        figure.savefig(png, format="png", dpi=FILE_DPI, bbox_inches=box)
        figure.savefig(pdf, format="pdf", dpi=FILE_DPI, bbox_inches=box, metadata={"CreationDate": None})
    font_sizes = [float(text.get_fontsize()) for text in figure.findobj(Text) if text.get_text()]
    smallest_font = min([DEFAULT_FONT_POINTS, *font_sizes])
    min_width = math.ceil(POINTS_PER_INCH * box.width * MIN_TEXT_PIXELS / smallest_font)
    plt.close(figure)
    width = max(round(box.width * PAGE_DPI), min_width)
    return RenderedFigure(png.getvalue(), pdf.getvalue(), width, min_width)


def describe_axes(figure: Figure) -> str:
    """Return alternative text for ``figure`` from the labels of its axes."""
    plots = (" against ".join(filter(None, (ax.get_ylabel(), ax.get_xlabel()))) for ax in figure.axes)
    return " ".join("; ".join(dict.fromkeys(filter(None, plots))).split())
