# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Runs the methods that the wanted figures need."""

import os
from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from . import callgrind, methods
from .figures import TRAFFIC, Failure, Figure, Measure, Results, Side
from .methods import Method, ask, count_events
from .programs import Programs

ROUNDS = 5

# Counts need no quiet, so they run side by side, the slowest first.
COUNTS: dict[Measure, Method] = {
    Measure.GROWTH: methods.count_growth,
    **dict.fromkeys(TRAFFIC, methods.count_traffic),
    Measure.UCX: methods.count_under_ucx,
    Measure.SHARED_LINES: methods.count_shared_lines,
    Measure.INSTRUCTIONS: count_events(Measure.INSTRUCTIONS, "profile"),
    Measure.MISSES: count_events(Measure.MISSES, "profile", callgrind.CACHE_OPTIONS),
    Measure.SYSTEM_CALLS: count_events(
        Measure.SYSTEM_CALLS, "datagram_profile", ["--collect-systime=yes"]
    ),
    Measure.SRQ_MIB: ask("bench-model", Measure.SRQ_MIB),
    Measure.COMMANDS: ask("bench-model", Measure.COMMANDS),
    Measure.HEAP_BYTES: ask("bench-timed", Measure.HEAP_BYTES),
    Measure.CQ_BYTES: ask("bench-timed", Measure.CQ_BYTES),
}
# Times are taken one after the other, in rounds.
TIMES: dict[Measure, Method] = {
    Measure.NS: ask("bench-timed", Measure.NS),
    Measure.TWO_CORES_NS: ask("bench-timed", Measure.TWO_CORES_NS),
    Measure.DATAGRAM_NS: methods.time_datagrams,
    Measure.YARDSTICK: methods.time_model,
}


class Job(NamedTuple):
    method: Method
    side: Side
    rows: list[str]


def plan(ways: dict[Measure, Method], wanted: set[Figure]) -> list[Job]:
    rows: dict[tuple[Method, Side], set[str]] = defaultdict(set)
    for measure, method in ways.items():
        for figure in sorted(wanted):
            if figure.measure == measure:
                rows[method, figure.side].add(figure.row)
    return [Job(method, side, sorted(names)) for (method, side), names in rows.items()]


def measure(programs: Programs, wanted: set[Figure]) -> Results:
    def run(job: Job) -> Iterable[tuple[Figure, float]]:
        return list(job.method(programs, job.side, job.rows))

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        batches = list(pool.map(run, plan(COUNTS, wanted)))
    batches += [run(job) for _ in range(ROUNDS) for job in plan(TIMES, wanted)]

    results: Results = {}
    for batch in batches:
        for figure, sample in batch:
            results.setdefault(figure, []).append(sample)
    if missing := wanted - results.keys():
        raise Failure("no result for " + ", ".join(" ".join(figure) for figure in missing))
    return results
