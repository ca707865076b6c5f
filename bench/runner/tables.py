# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The kinds of table. Each knows which figures a line needs, and how to show and judge them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from fractions import Fraction
from statistics import median
from typing import NamedTuple

from .figures import OURS, Figure, Measure, Results, Side, ratios, upstream_row, value


class Line(NamedTuple):
    row: str
    # A fraction or a decimal that neither WQE format may exceed. Without one, nothing is judged.
    limit: str | None
    title: str
    # The row to compare with, in a table that does not compare with upstream.
    base: str = ""

    def exceeded_by(self, figure: float) -> bool:
        return self.limit is not None and figure > Fraction(self.limit)


class Verdict(NamedTuple):
    cells: list[str]
    # How the line missed its limit, if it did.
    complaints: list[str]


def show(number: float) -> str:
    return f"{number:,.0f}" if number >= 20 or number == round(number) else f"{number:.1f}"


@dataclass(frozen=True)
class Table(ABC):
    name: str
    measure: Measure
    headings: list[str]
    lines: list[Line]

    @abstractmethod
    def figures(self, line: Line) -> list[Figure]:
        """What must be measured for that line."""

    @abstractmethod
    def judge(self, line: Line, results: Results) -> Verdict:
        """The cells are those that follow the title."""


class AgainstUpstream(Table):
    """Columns: upstream, legacy, extended, the worse ratio to upstream, its limit."""

    def figures(self, line: Line) -> list[Figure]:
        upstream = Figure(Side.UPSTREAM, self.measure, upstream_row(line.row))
        return [upstream] + [Figure(side, self.measure, line.row) for side in OURS]

    def judge(self, line: Line, results: Results) -> Verdict:
        upstream, *ours = figures = self.figures(line)
        shares = {figure.side: median(ratios(results, figure, upstream)) for figure in ours}
        cells = [show(value(results, figure)) for figure in figures]
        return Verdict(
            cells + [f"{max(shares.values()):.2f}", line.limit or ""],
            [
                f"{side} takes {share:.3f} of upstream's {self.measure}"
                for side, share in shares.items()
                if line.exceeded_by(share)
            ],
        )


class AgainstBase(Table):
    """Columns: the base row, the row, their ratio and its limit, in the format that does worse."""

    def pairs(self, line: Line) -> list[tuple[Figure, Figure]]:
        return [
            (Figure(side, self.measure, line.row), Figure(side, self.measure, line.base))
            for side in OURS
        ]

    def figures(self, line: Line) -> list[Figure]:
        return [figure for pair in self.pairs(line) for figure in pair]

    def judge(self, line: Line, results: Results) -> Verdict:
        ratio, figure, base = max(
            (median(ratios(results, figure, base)), figure, base)
            for figure, base in self.pairs(line)
        )
        complaint = f"{figure.side} takes {ratio:.3f} of the {self.measure} of {line.base}"
        cells = [show(value(results, base)), show(value(results, figure)), f"{ratio:.2f}"]
        return Verdict(cells + [line.limit or ""], [complaint] if line.exceeded_by(ratio) else [])


@dataclass(frozen=True)
class Capped(Table):
    """Columns: each of the sides, and the figure that ours may not exceed."""

    sides: tuple[Side, ...] = tuple(Side)

    def figures(self, line: Line) -> list[Figure]:
        return [Figure(side, self.measure, line.row) for side in self.sides]

    def judge(self, line: Line, results: Results) -> Verdict:
        values = {figure.side: value(results, figure) for figure in self.figures(line)}
        return Verdict(
            [*map(show, values.values()), show(float(line.limit)) if line.limit else ""],
            [
                f"{side} takes {show(number)} {self.measure}"
                for side, number in values.items()
                if side in OURS and line.exceeded_by(number)
            ],
        )


def markdown(cells: list[list[str]]) -> str:
    """The first line has the headings. All columns but the first are of numbers."""
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]

    def text(line: list[str]) -> str:
        padded = [line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])]
        return f"| {' | '.join(padded)} |\n"

    rule = ["-" * (widths[0] + 2)] + ["-" * (width + 1) + ":" for width in widths[1:]]
    return text(cells[0]) + f"|{'|'.join(rule)}|\n" + "".join(map(text, cells[1:]))
