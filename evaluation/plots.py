"""Pictures, through matplotlib."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from amn_ner.evaluation.confusion import confusion_grid
from amn_ner.evaluation.reports import printable
from amn_ner.records_amn import UserError
from amn_ner.retrieval_amn import import_extra


def check_can_plot(path: Path, labels: Iterable[str]) -> None:
    """Fail before the slow part of a command, not after it."""
    formats = import_extra("matplotlib.backend_bases", "plot").FigureCanvasBase.get_supported_filetypes()
    if path.suffix.lower().removeprefix(".") not in formats:
        raise UserError(f"cannot plot to {path}: end its name in .png, .svg or .pdf")
    _font_for(labels)


def _font_for(labels: Iterable[str]) -> Any:
    fonts = import_extra("matplotlib.font_manager", "plot")
    needed = {ord(char) for label in labels for char in printable(label)}
    # The system is searched afresh, since matplotlib's own list misses fonts installed after its first run.
    installed = sorted(fonts.findSystemFonts(), key=lambda file: ("regular" not in file.lower(), file))
    for file in [fonts.findfont("DejaVu Sans"), *installed]:
        try:
            if needed <= fonts.get_font(file).get_charmap().keys():
                return fonts.FontProperties(fname=file, size=10)
        except RuntimeError:  # FreeType cannot scale bitmap fonts
            continue
    raise UserError("no installed font has the plot's characters; install one, such as Debian's fonts-noto-cjk")


def plot_confusion(counts: dict[str, Any], path: Path) -> None:
    rows, columns, cells = confusion_grid(counts)
    grid = np.array([row + [0] * (len(columns) - len(row)) for row in cells])
    shades = np.sqrt(grid / grid.max(initial=1))
    size = (2 + 0.5 * len(columns), 2 + 0.45 * len(rows))
    figure = import_extra("matplotlib.figure", "plot").Figure(figsize=size)
    axes = figure.subplots()
    axes.imshow(shades, cmap="Blues", vmin=0, vmax=1)
    style = {"fontproperties": _font_for(rows + columns), "parse_math": False}
    axes.set_xticks(range(len(columns)), list(map(printable, columns)), rotation=45, ha="right", **style)
    axes.set_yticks(range(len(rows)), list(map(printable, rows)), **style)
    axes.set(xlabel="predicted", ylabel="gold")
    for row, column in zip(*grid.nonzero(), strict=True):
        colour = "white" if shades[row, column] > 0.6 else "black"
        axes.text(column, row, grid[row, column], ha="center", va="center", color=colour, fontsize=9)
    figure.savefig(path, dpi=150, bbox_inches="tight")
