"""The style of every figure, in the colour-blind-safe palette of Okabe and Ito."""

from typing import Any

COLORS = {"quantum": "#0072B2", "classical": "#D55E00", "baseline": "#767676", "control": "#767676"}
WIDTH = 5.2
"""Inches. A wider figure's text could not be read on a phone."""

# The colour cycle for series that are neither quantum nor classical. Those two colours come last.
SERIES = ("#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", COLORS["quantum"], COLORS["classical"])


def use_style() -> None:
    """Set matplotlib's defaults for a chapter."""
    import matplotlib as mpl
    from matplotlib.rcsetup import cycler

    mpl.rcParams.update(
        {
            "axes.axisbelow": True,
            "axes.grid": False,
            "axes.prop_cycle": cycler(color=SERIES),
            "axes.spines.right": False,
            "axes.spines.top": False,
            "axes.titlesize": 10.5,
            "figure.constrained_layout.use": True,
            "figure.figsize": (WIDTH, 3.2),
            "font.size": 10,
            "grid.color": "#e5e5e5",
            "legend.fontsize": 10,
            "legend.frameon": False,
            "lines.markersize": 5,
            "savefig.facecolor": "white",
        }
    )


def format_plot_label(value: Any, width: int = 40) -> str:
    r"""Return a label that matplotlib draws literally, truncated to ``width`` characters.

    >>> print(format_plot_label("$a_b$"))
    \$a_b\$
    """
    label = " ".join(str(value).split())
    if len(label) > width:
        label = label[: width - 1] + "…"
    if label.startswith("_"):  # A legend skips such labels.
        label = "\N{ZERO WIDTH SPACE}" + label
    return label.replace("$", r"\$")
