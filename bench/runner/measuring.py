# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Obtains figures. Each method measures some rows on one side, and yields what it found."""

import os
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from . import callgrind, sharing
from .figures import Failure, Figure, Measure, Results, Side
from .programs import TOP, Command, Programs

ROUNDS = 7

Samples = Iterator[tuple[Figure, float]]
Method = Callable[[Programs, Side, list[str]], Samples]


def parse(side: Side, output: str) -> Samples:
    """Reads lines of "MEASURE ROW VALUE"."""
    for line in output.splitlines():
        measure, row, number = line.split()
        yield Figure(side, Measure(measure), row), float(number)


def run_profiled(
    programs: Programs, side: Side, command: Command, options: list[str], kind: str
) -> Iterator[tuple[str, int, callgrind.Profile]]:
    """Yields each row, its count of WRs or other units, and its profile, which is kept."""
    with tempfile.TemporaryDirectory(dir=programs.output) as folder:
        options = [*callgrind.OPTIONS, *options, f"--callgrind-out-file={folder}/dump"]
        programs.run_on_model(side, ["valgrind", "-q", "--collect-atstart=no", *options, *command])
        for dump in Path(folder).glob("dump.*"):
            profile = callgrind.read(dump)
            row, units = profile.label.split()
            dump.rename(programs.output / f"{side}.{row}.{kind}")
            yield row, int(units), profile


def count_events(
    programs: Programs, side: Side, rows: list[str], measure: Measure, options: list[str]
) -> Samples:
    command = programs.command("bench-counted", side, "profile", *rows)
    for row, wrs, profile in run_profiled(programs, side, command, options, measure):
        yield Figure(side, measure, row), profile.by_function(*EVENTS[measure]).total() / wrs


# Callgrind's names for what these measures count.
EVENTS = {Measure.INSTRUCTIONS: ["Ir"], Measure.MISSES: ["D1mr", "D1mw"]}


def count_instructions(programs: Programs, side: Side, rows: list[str]) -> Samples:
    return count_events(programs, side, rows, Measure.INSTRUCTIONS, [])


def count_misses(programs: Programs, side: Side, rows: list[str]) -> Samples:
    return count_events(programs, side, rows, Measure.MISSES, callgrind.CACHE_OPTIONS)


def count_shared_lines(programs: Programs, side: Side, rows: list[str]) -> Samples:
    command = programs.command("bench-timed", side, "stores", *rows)
    # The trace has a line for every instruction and load, which grep drops faster than we could.
    stores_only = ["bash", "-o", "pipefail", "-c", "\"$@\" | grep -v '^I\\|^ L'", "bash"]
    trace = programs.run_on_model(
        side, [*stores_only, "valgrind", "-q", *sharing.OPTIONS, *command]
    )
    for row, lines in sharing.shared_lines(trace.splitlines()):
        yield Figure(side, Measure.SHARED_LINES, row), lines


def ask(program: str, measure: Measure) -> Method:
    """For a measure that the program takes by itself."""

    def method(programs: Programs, side: Side, rows: list[str]) -> Samples:
        command = programs.command(program, side, measure, *rows)
        return parse(side, programs.run_on_model(side, command))

    return method


def time_model(programs: Programs, side: Side, rows: list[str]) -> Samples:
    yield from parse(side, programs.run(side, [programs.build / "bench/bench-baseline"]))
    yield from parse(side, programs.run(side, [TOP / "bench/model"]))


# Counts need no quiet, so they run side by side.
COUNTS: dict[Measure, Method] = {
    Measure.SHARED_LINES: count_shared_lines,
    Measure.INSTRUCTIONS: count_instructions,
    Measure.MISSES: count_misses,
    Measure.HEAP_BYTES: ask("bench-timed", Measure.HEAP_BYTES),
}
TIMES: dict[Measure, Method] = {
    Measure.NS: ask("bench-timed", Measure.NS),
    Measure.TWO_CORES_NS: ask("bench-timed", Measure.TWO_CORES_NS),
    Measure.YARDSTICK: time_model,
}


class Job(NamedTuple):
    method: Method
    side: Side
    rows: list[str]


def plan(methods: dict[Measure, Method], wanted: set[Figure]) -> list[Job]:
    rows: dict[tuple[Method, Side], set[str]] = defaultdict(set)
    for measure, method in methods.items():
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
