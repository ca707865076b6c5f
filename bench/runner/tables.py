# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""A table knows which figures it needs, how to show them, and which exceed their limits."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from .figures import OURS, Figure, Measure, Results, Side, upstream_row


class Line(NamedTuple):
    row: str
    title: str
    # The most that our figures may be.
    limits: Mapping[Measure, float] = {}
    # A row of our own to compare with. Left out, the base is upstream's way to do the same work.
    base: str = ""
    # What the figures that are shown are divided by.
    per: int = 1


class Pair(NamedTuple):
    ours: Figure
    base: Figure | None


def show(number: float | None) -> str:
    if number is None:
        return "-"
    return f"{number:,.0f}" if number >= 20 else f"{number:.2f}".removesuffix(".00")


# The ways to fill a cell from the base's figure and ours.
Cell = Callable[[float | None, float], str]


def base_alone(base: float | None, ours: float) -> str:
    return show(base)


def ours_alone(base: float | None, ours: float) -> str:
    return show(ours)


def both(base: float | None, ours: float) -> str:
    return f"{show(base)} / {show(ours)}"


def ratio(base: float | None, ours: float) -> str:
    return f"{ours / base:.2f}" if base else "-"


class Column(NamedTuple):
    heading: str
    measure: Measure
    cell: Cell = both


class Check(NamedTuple):
    """A limit on a figure, or with a base on its ratio to that."""

    figure: Figure
    limit: float
    base: Figure | None = None

    def complaint(self, results: Results) -> str | None:
        most = self.limit * (results[self.base] if self.base else 1)
        # The rounding forgives the doorbell that a CQ needs once in some thousands of CQEs.
        if round(results[self.figure] - most, 3) <= 0:
            return None
        share = f", which is {self.limit:g} of {' '.join(self.base)}" if self.base else ""
        return f"{' '.join(self.figure)} is {results[self.figure]:g}; the limit is {most:g}{share}"


@dataclass(frozen=True)
class Table:
    name: str
    corner: str
    columns: Sequence[Column]
    lines: Sequence[Line]
    # The most that our figures may be of their base's, on each line that has one.
    shares: Mapping[Measure, float] = field(default_factory=dict)
    # Each line is measured in each format and with each suffix, and shows the worst.
    formats: Sequence[Side] = OURS
    suffixes: Sequence[str] = ("",)

    def pairs(self, line: Line, measure: Measure) -> Iterator[Pair]:
        for side in self.formats:
            base_side = side if line.base else Side.UPSTREAM
            base_row = line.base or upstream_row(line.row)
            base = Figure(base_side, measure, base_row) if base_row else None
            for suffix in self.suffixes:
                yield Pair(Figure(side, measure, line.row + suffix), base)

    def checks(self) -> Iterator[Check]:
        for line in self.lines:
            for measure, limit in line.limits.items():
                yield from (Check(ours, limit) for ours, _ in self.pairs(line, measure))
            for measure, share in self.shares.items():
                pairs = self.pairs(line, measure)
                yield from (Check(ours, share, base) for ours, base in pairs if base)

    def figures(self) -> set[Figure]:
        pairs = [Pair(check.figure, check.base) for check in self.checks()]
        for column in self.columns:
            pairs += [pair for line in self.lines for pair in self.pairs(line, column.measure)]
        return {figure for pair in pairs for figure in pair if figure}

    def cell(self, line: Line, column: Column, results: Results) -> str:
        ours, base = max(self.pairs(line, column.measure), key=lambda pair: results[pair.ours])
        return column.cell(results[base] / line.per if base else None, results[ours] / line.per)

    def markdown(self, results: Results) -> str:
        cells = [[self.corner, *(column.heading for column in self.columns)]]
        for line in self.lines:
            cells.append([line.title, *(self.cell(line, each, results) for each in self.columns)])
        widths = [max(map(len, column)) for column in zip(*cells)]

        def text(line: list[str]) -> str:
            padded = [line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])]
            return f"| {' | '.join(padded)} |\n"

        rule = ["-" * (widths[0] + 2)] + ["-" * (width + 1) + ":" for width in widths[1:]]
        return text(cells[0]) + f"|{'|'.join(rule)}|\n" + "".join(map(text, cells[1:]))
