# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What can be measured, and of whom."""

from enum import StrEnum, auto
from statistics import median
from typing import NamedTuple


class Failure(Exception):
    """A measurement could not be made."""


class Side(StrEnum):
    """rdma-core's provider, or ours with one of its two WQE formats."""

    UPSTREAM = auto()
    LEGACY = auto()
    EXTENDED = auto()


OURS = (Side.LEGACY, Side.EXTENDED)


class Measure(StrEnum):
    INSTRUCTIONS = auto()
    MISSES = auto()
    SHARED_LINES = auto()
    SYSTEM_CALLS = auto()
    DOORBELLS = auto()
    FENCES = auto()
    CQES = auto()
    COMMANDS = auto()
    # The provider's own instructions, where the model runs in the same process.
    GROWTH = auto()
    UCX = auto()
    HEAP_BYTES = auto()
    CQ_BYTES = auto()
    SRQ_MIB = auto()
    NS = auto()
    TWO_CORES_NS = auto()
    DATAGRAM_NS = auto()
    YARDSTICK = auto()


TRAFFIC = (Measure.DOORBELLS, Measure.FENCES, Measure.CQES)


class Figure(NamedTuple):
    side: Side
    measure: Measure
    row: str


# A count has one sample. A time has one for each round, in which every side takes a turn.
Results = dict[Figure, list[float]]


def value(results: Results, figure: Figure) -> float:
    return median(results[figure])


def ratios(results: Results, figure: Figure, base: Figure) -> list[float]:
    """Compares round with round, so that a slow spell of the machine cancels out."""
    return [ours / theirs for ours, theirs in zip(results[figure], results[base], strict=True)]


def upstream_row(row: str) -> str:
    """Upstream's only way to do the same work: it has no lock-free, ibv_wr_* or inline path."""
    return ".".join(word for word in row.split(".") if word not in ("td", "ex", "inline"))
