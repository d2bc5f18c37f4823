"""A page and its pictures, as one file of bounded size."""

import base64
import io
import math
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from sinapsa import __version__
from sinapsa.files import replacing
from sinapsa.frames.table import Table, counted
from sinapsa.plots.text import STYLE, without_glyph_warnings
from sinapsa.reports.summary import rounded
from sinapsa.reports.text import printable

_PICTURE_BYTES, _LONGEST_TEXT = 1_800_000, 600
_LOOK = {
    # Text stays text, so the browser finds a font for any script.
    "svg.fonttype": "none",
    "svg.hashsalt": "sinapsa",
    "font.sans-serif": ["DejaVu Sans", "Arial"],
    "font.size": 9,
    "axes.prop_cycle": cycler(color=["#1f63b5", "#d9731a", "#2c9163", "#b53d62", "#6d56b3"]),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#9aa3ad",
    "axes.axisbelow": True,
    "axes.grid": True,
    "axes.formatter.limits": (-4, 7),
    "grid.color": "#eceff2",
    "xtick.color": "#56606b",
    "ytick.color": "#56606b",
    "legend.frameon": False,
    "legend.fontsize": 8,
    "legend.handlelength": 1.2,
}


class Page:
    def __init__(self) -> None:
        self.figures: dict[Axes, Figure] = {}

    def axes(self, width: float = 4.4, height: float = 3.5) -> Axes:
        """Each picture is a figure of its own, so that a narrow screen can stack them."""
        figure = Figure(figsize=(width, height), layout="constrained")
        axes = figure.add_subplot()
        self.figures[axes] = figure
        return axes

    def _embedded(self, axes: Axes) -> Markup:
        """Dots and cells are bitmaps within the drawing. They coarsen until it fits its share of the page."""
        for dpi in 150, 100, 60, 30:
            drawing = io.BytesIO()
            self.figures[axes].savefig(drawing, format="svg", dpi=dpi, metadata={"Date": None})
            if drawing.tell() <= _PICTURE_BYTES / len(self.figures) or b"<image" not in drawing.getvalue():
                break
            self.figures[axes].set_layout_engine("none")  # it has done its work
        return Markup("data:image/svg+xml;base64,") + base64.b64encode(drawing.getvalue()).decode()

    def write(self, path: str, template: str, **facts: Any) -> None:
        environment = Environment(
            loader=PackageLoader(__package__),
            autoescape=True,
            undefined=StrictUndefined,
            finalize=_readable,
        )
        environment.filters |= {"embedded": self._embedded, "short": short, "rounded": rounded}
        environment.filters |= {"counted": counted, "percent": percent, "thousands": "{:,}".format}
        text = environment.get_template(template).render(version=__version__, today=date.today(), **facts)
        with replacing(path) as file:
            file.write(text.encode(errors="backslashreplace"))


@contextmanager
def new_page() -> Iterator[Page]:
    """Draw and write inside the block. The user's own Matplotlib settings do not apply."""
    with style.context(["default", STYLE | _LOOK]), without_glyph_warnings():
        yield Page()


def _readable(value: Any) -> Any:
    return printable(short(value, _LONGEST_TEXT)) if type(value) is str else value


def short(value: object, most: int = 80) -> str:
    text = str(value)
    return text if len(text) <= most else text[: most - 1] + "…"


def percent(share: float) -> str:
    """Never 0% or 100% unless it is."""
    if 0 < share < 0.001 or 0.999 < share < 1:
        return "under 0.1%" if share < 0.5 else "over 99.9%"
    return f"{share:.1%}".replace(".0%", "%")


def to_precision(value: float, miss: float, least_digits: int) -> str:
    """With the digits that show a miss of this size."""
    ratio = abs(value) / abs(miss) if miss else 1.0
    digits = max(least_digits, 3 + round(math.log10(min(max(ratio, 1), 1e12))))
    return f"{float(f'{value:.{digits}g}'):.15g}"


def about_file(table: Table) -> dict[str, Any]:
    """Without the folder, which is no business of whoever the page is sent to."""
    name = Path(table.name).name
    return {
        "source": name,
        "notes": [note.replace(table.name, name) for note in (table.reading, *table.notes)],
    }


def cell_text(table: Table, row: int, column: int) -> str:
    cell = table.cells.at[row, column]
    if pd.isna(cell):
        return ""
    return f"{cell:.10g}" if isinstance(cell, float) else str(cell).strip().removesuffix(" 00:00:00")
