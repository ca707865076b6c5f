# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Runs the methods that the wanted figures need."""

import os
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from . import callgrind, methods
from .figures import FENCE_PRICE, Failure, Figure, Measure, Results, Side
from .methods import Method, ask, profile

TURNS = 5
EXECUTED = (Measure.LOCKED, Measure.INSTRUCTIONS)
TRAFFIC = (Measure.FENCES, Measure.DOORBELLS, Measure.CQES)

# Counts need no quiet, so they run side by side, the slowest first.
COUNTS: dict[Measure, Method] = {
    Measure.GROWTH: profile("growth", [Measure.GROWTH]),
    **dict.fromkeys(EXECUTED, profile("verbs", EXECUTED, ["--collect-bus=yes"])),
    Measure.MISSES: profile("rounds", [Measure.MISSES], callgrind.CACHE_OPTIONS),
    Measure.SHARED_LINES: methods.count_shared_lines,
    Measure.SYSTEM_CALLS: profile("datagrams", [Measure.SYSTEM_CALLS], ["--collect-systime=yes"]),
    **dict.fromkeys(TRAFFIC, methods.count_traffic),
    Measure.PROGRAM_FENCES: methods.count_program_fences,
    Measure.COMMANDS: ask("commands"),
    Measure.HEAP_BYTES: ask("heap"),
}
# Times are taken one after the other, in turns, and the best counts.
TIMES: dict[Measure, Method] = {
    Measure.NS: ask("time"),
    Measure.FENCE_NS: ask("fence"),
    Measure.DATAGRAM_NS: methods.time_datagrams,
}


class Job(NamedTuple):
    method: Method
    side: Side
    rows: list[str]

    def run(self) -> list[tuple[Figure, float]]:
        return list(self.method(self.side, self.rows))


def plan(ways: dict[Measure, Method], wanted: set[Figure]) -> list[Job]:
    rows: dict[tuple[Method, Side], set[str]] = defaultdict(set)
    for measure, method in ways.items():
        for figure in sorted(wanted):
            if figure.measure == measure:
                rows[method, figure.side].add(figure.row)
    return [Job(method, side, sorted(names)) for (method, side), names in rows.items()]


def measure(wanted: set[Figure]) -> Results:
    priced = {
        figure: (figure._replace(measure=Measure.NS), figure._replace(measure=Measure.FENCES))
        for figure in wanted
        if figure.measure == Measure.PRICED_NS
    }
    wanted = wanted.difference(priced).union(*((*parts, FENCE_PRICE) for parts in priced.values()))

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        batches = list(pool.map(Job.run, plan(COUNTS, wanted)))
    batches += [job.run() for _ in range(TURNS) for job in plan(TIMES, wanted)]

    results: Results = {}
    for batch in batches:
        for figure, sample in batch:
            results[figure] = min(sample, results.get(figure, sample))
    if missing := wanted - results.keys():
        raise Failure("no result for " + ", ".join(" ".join(figure) for figure in missing))
    for figure, (time, fences) in priced.items():
        results[figure] = results[time] + results[fences] * results[FENCE_PRICE]
    return results
