# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What can be measured, and of whom."""

from enum import StrEnum, auto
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
    # For each round of a row.
    FENCES = auto()
    LOCKED = auto()
    INSTRUCTIONS = auto()
    DOORBELLS = auto()
    CQES = auto()
    MISSES = auto()
    NS = auto()
    # The time, plus the price of each fence.
    PRICED_NS = auto()

    FENCE_NS = auto()
    PROGRAM_FENCES = auto()
    GROWTH = auto()
    HEAP_BYTES = auto()
    COMMANDS = auto()
    SHARED_LINES = auto()
    SYSTEM_CALLS = auto()
    DATAGRAM_NS = auto()


class Figure(NamedTuple):
    side: Side
    measure: Measure
    row: str


Results = dict[Figure, float]

# No provider takes part in it, so any one side will do.
FENCE_PRICE = Figure(Side.LEGACY, Measure.FENCE_NS, "fence")


def upstream_row(row: str) -> str | None:
    """Upstream's only way to do the same work, if it has one."""
    words = row.split(".")
    if "srq" in words or row.startswith(("ud.", "ucx_")):
        return None
    return ".".join(word for word in words if word not in ("td", "ex", "inline"))
