# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The kinds of table. Each knows which figures a line needs, and how to show and judge them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from fractions import Fraction
from statistics import median
from typing import NamedTuple

from .figures import OURS, TRAFFIC, Figure, Measure, Results, Side, ratios, upstream_row, value


class Line(NamedTuple):
    row: str
    # A fraction or a decimal that neither WQE format may exceed. Without one, nothing is judged.
    limit: str | None
    title: str
    # The row to compare with. Left out, it is upstream's way to do the same work.
    base: str = ""

    def exceeded_by(self, figure: float) -> bool:
        # The limit is rounded as the figure was, or 14 / 12 would exceed "14/12".
        return self.limit is not None and figure > float(Fraction(self.limit))


class Verdict(NamedTuple):
    cells: list[str]
    # How the line missed its limit, if it did.
    complaints: list[str]


def show(number: float) -> str:
    if number >= 20 or number == round(number):
        return f"{number:,.0f}"
    return f"{number:.1f}" if number >= 5 else f"{number:.2f}"


@dataclass(frozen=True)
class Table(ABC):
    name: str
    measure: Measure
    headings: list[str]
    lines: list[Line]
    # The WQE formats that are measured. One is enough where the format plays no part.
    formats: tuple[Side, ...] = OURS

    @abstractmethod
    def figures(self, line: Line) -> list[Figure]:
        """What must be measured for that line."""

    @abstractmethod
    def judge(self, line: Line, results: Results) -> Verdict:
        """The cells are those that follow the title."""


class AgainstUpstream(Table):
    """Columns: upstream, each format, the worst ratio to upstream, its limit."""

    def figures(self, line: Line) -> list[Figure]:
        upstream = Figure(Side.UPSTREAM, self.measure, line.base or upstream_row(line.row))
        return [upstream] + [Figure(side, self.measure, line.row) for side in self.formats]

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


class Timed(AgainstUpstream):
    """Columns: for each format, its best round's time as a share of upstream's best."""

    def judge(self, line: Line, results: Results) -> Verdict:
        upstream, *ours = (min(results[figure]) for figure in self.figures(line))
        return Verdict([f"{time / upstream:.2f}" for time in ours], [])


class AgainstBase(Table):
    """Columns: the base row, the row, their ratio and its limit, in the format that does worst."""

    def pairs(self, line: Line) -> list[tuple[Figure, Figure]]:
        return [
            (Figure(side, self.measure, line.row), Figure(side, self.measure, line.base))
            for side in self.formats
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
    """Columns: upstream if it is shown, each format, and the figure that ours may not exceed."""

    with_upstream: bool = False

    def figures(self, line: Line) -> list[Figure]:
        upstream = [Figure(Side.UPSTREAM, self.measure, line.base or line.row)]
        ours = [Figure(side, self.measure, line.row) for side in self.formats]
        return upstream + ours if self.with_upstream else ours

    def judge(self, line: Line, results: Results) -> Verdict:
        values = {figure.side: value(results, figure) for figure in self.figures(line)}
        return Verdict(
            [*map(show, values.values()), show(float(line.limit)) if line.limit else ""],
            [
                f"{side} takes {number:g} {self.measure}"
                for side, number in values.items()
                if side in OURS and line.exceeded_by(number)
            ],
        )


class Traffic(Table):
    """Columns: upstream's and our worst, of each kind of traffic; and how much more ours may be."""

    def figures(self, line: Line) -> list[Figure]:
        return [figure for measure in TRAFFIC for figure in self.figures_of(line, measure)]

    def figures_of(self, line: Line, measure: Measure) -> list[Figure]:
        upstream = Figure(Side.UPSTREAM, measure, upstream_row(line.row))
        return [upstream] + [Figure(side, measure, line.row) for side in self.formats]

    def judge(self, line: Line, results: Results) -> Verdict:
        cells, complaints = [], []
        for measure in TRAFFIC:
            upstream, *ours = (value(results, figure) for figure in self.figures_of(line, measure))
            cells.append(f"{upstream:.2f} / {max(ours):.2f}")
            if line.exceeded_by(excess := max(ours) - upstream):
                complaints.append(f"{excess:.4f} more {measure} for each WR than upstream")
        return Verdict(cells + [line.limit or ""], complaints)


def markdown(cells: list[list[str]]) -> str:
    """The first line has the headings. All columns but the first are of numbers."""
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]

    def text(line: list[str]) -> str:
        padded = [line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])]
        return f"| {' | '.join(padded)} |\n"

    rule = ["-" * (widths[0] + 2)] + ["-" * (width + 1) + ":" for width in widths[1:]]
    return text(cells[0]) + f"|{'|'.join(rule)}|\n" + "".join(map(text, cells[1:]))
