"""Markdown output: tables of figures."""

import math
from collections.abc import Iterable, Sequence


def figure(value: float) -> str:
    """Three significant digits, and no exponent."""
    if not math.isfinite(value) or value == 0:
        return f"{value:g}"
    return f"{value:,.{max(0, 2 - math.floor(math.log10(abs(value))))}f}"


def _line(cells: Iterable[object]) -> None:
    def text(cell: object) -> str:
        if isinstance(cell, float):
            return figure(cell)
        if isinstance(cell, int):
            return f"{cell:,}"
        return "–" if cell is None else str(cell).replace("|", "\\|")

    print("|", " | ".join(map(text, cells)), "|", flush=True)


class Table:
    """Prints each row as soon as it is measured, and nothing if there is no row."""

    def __init__(self, title: str, note: str, columns: Sequence[str]) -> None:
        self._heading = f"\n## {title}\n\n{note}\n"
        self._columns = columns
        self._started = False

    def row(self, *cells: object) -> None:
        if not self._started:
            self._started = True
            print(self._heading)
            _line(self._columns)
            _line("---" for _ in self._columns)
        _line(cells)
