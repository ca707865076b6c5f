# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The ways to obtain figures. Each measures some rows on one side, and yields what it found."""

import json
import shlex
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from . import callgrind, sharing
from .figures import Failure, Figure, Measure, Side
from .programs import TOP, Command, Programs, provider

Samples = Iterator[tuple[Figure, float]]
Method = Callable[[Programs, Side, list[str]], Samples]

# Callgrind's names for what these measures count.
EVENTS = {
    Measure.INSTRUCTIONS: ["Ir"],
    Measure.MISSES: ["D1mr", "D1mw"],
    Measure.SYSTEM_CALLS: ["sysCount"],
}
PERFTEST_MESSAGES = 1000
UCX_MESSAGES = (1000, 5000)


def parse(side: Side, output: str) -> Samples:
    """Reads lines of "MEASURE ROW VALUE"."""
    for line in output.splitlines():
        measure, row, number = line.split()
        yield Figure(side, Measure(measure), row), float(number)


def ask(program: str, measure: Measure) -> Method:
    """For a measure that the program takes by itself."""

    def method(programs: Programs, side: Side, rows: list[str]) -> Samples:
        command = programs.command(program, side, measure, *rows)
        return parse(side, programs.run_on_model(side, command))

    return method


class Profiled(NamedTuple):
    output: str
    # For each row, the number of WRs or other units that its counts are for, and the counts.
    rows: list[tuple[str, int, callgrind.Profile]]


def run_profiled(
    programs: Programs,
    side: Side,
    measure: Measure,
    command: Command,
    options: Sequence[str] = (),
    model_options: Sequence[str] = (),
) -> Profiled:
    """Runs a program that dumps a profile of its marked work for each row, and keeps those."""
    rows = []
    with tempfile.TemporaryDirectory(dir=programs.output) as folder:
        valgrind = ["valgrind", "--tool=callgrind", "--instr-atstart=no", "--collect-atstart=no"]
        valgrind += [*callgrind.OPTIONS, *options, f"--callgrind-out-file={folder}/dump"]
        output = programs.run_on_model(side, [*valgrind, *command], model_options)
        for dump in Path(folder).glob("dump.*"):
            profile = callgrind.read(dump)
            row, units = profile.label.split()
            dump.rename(programs.output / f"{side}.{row}.{measure}")
            rows.append((row, int(units), profile))
    return Profiled(output, rows)


def count_events(measure: Measure, work: str, options: Sequence[str] = ()) -> Method:
    """For what callgrind counts between the markers of the idle adapter's program."""

    def method(programs: Programs, side: Side, rows: list[str]) -> Samples:
        command = programs.command("bench-counted", side, work, *rows)
        run = run_profiled(programs, side, measure, command, options)
        for row, wrs, profile in run.rows:
            yield Figure(side, measure, row), profile.by_function(*EVENTS[measure]).total() / wrs

    return method


def count_growth(programs: Programs, side: Side, rows: list[str]) -> Samples:
    command = programs.command("bench-model", side, "growth", *rows)
    for row, units, profile in run_profiled(programs, side, Measure.GROWTH, command).rows:
        yield Figure(side, Measure.GROWTH, row), profile.provider_instructions() / units


def count_shared_lines(programs: Programs, side: Side, rows: list[str]) -> Samples:
    command = programs.command("bench-timed", side, "stores", *rows)
    # The trace has a line for every instruction and load, which grep drops faster than we could.
    stores_only = ["bash", "-o", "pipefail", "-c", "\"$@\" | grep -v '^I\\|^ L'", "bash"]
    trace = programs.run_on_model(side, [*stores_only, "valgrind", *sharing.OPTIONS, *command])
    for row, lines in sharing.shared_lines(trace.splitlines()):
        yield Figure(side, Measure.SHARED_LINES, row), lines


def fences_of(profile: callgrind.Profile) -> int:
    """Each row rings doorbells, so a count of none means that the fences were not recognised."""
    if not (fences := profile.provider_fences()):
        raise Failure(f"the profile '{profile.label}' shows no fence")
    return fences


def count_traffic_of_rows(programs: Programs, side: Side, rows: list[str]) -> Samples:
    command = programs.command("bench-model", side, "traffic", *rows)
    options = callgrind.TRAP_OPTIONS
    run = run_profiled(programs, side, Measure.FENCES, command, options, ["--doorbell=trap"])
    yield from parse(side, run.output)
    for row, wrs, profile in run.rows:
        yield Figure(side, Measure.FENCES, row), fences_of(profile) / wrs


def count_traffic_of_perftest(programs: Programs, side: Side, program: str) -> Samples:
    """Adds up the server's and the client's, from start to exit."""
    variables = {
        "VALGRIND_OPTS": shlex.join(callgrind.OPTIONS + callgrind.TRAP_OPTIONS),
        "iterations": str(PERFTEST_MESSAGES),
    }
    with tempfile.TemporaryDirectory(dir=programs.output) as name:
        folder = Path(name)
        command: Command = [TOP / "bench/profile-pair", folder, provider(side), program, "-s", "64"]
        programs.run(side, command, variables)
        counters = [json.loads(path.read_text()) for path in folder.glob("*.json")]
        server, client = (
            callgrind.read(folder / f"{end}.callgrind") for end in ("server", "client")
        )
    totals = {
        Measure.DOORBELLS: sum(end["doorbells"] for end in counters),
        Measure.CQES: sum(end["cqes"] for end in counters),
        Measure.FENCES: server.provider_fences() + fences_of(client),
    }
    for measure, total in totals.items():
        yield Figure(side, measure, program), total / PERFTEST_MESSAGES


def count_traffic(programs: Programs, side: Side, rows: list[str]) -> Samples:
    """A row that starts with "ib_" is a program of perftest."""
    if own_rows := [row for row in rows if not row.startswith("ib_")]:
        yield from count_traffic_of_rows(programs, side, own_rows)
    for program in set(rows).difference(own_rows):
        yield from count_traffic_of_perftest(programs, side, program)


def ucx_instructions(programs: Programs, side: Side, test: str, messages: int) -> int:
    """One process sends to itself, so that few polls are spent in waiting for another."""
    path = programs.output / f"{side}.{test}.{Measure.UCX}"
    stats = path.with_suffix(".json")
    command: Command = [
        *("env", "UCX_TLS=rc_verbs,tcp:aux", "UCX_NET_DEVICES=mana_0:1,lo"),
        *("valgrind", "--tool=callgrind", "--separate-threads=yes", f"--callgrind-out-file={path}"),
        *callgrind.OPTIONS,
        *callgrind.TRAP_OPTIONS,
        programs.ucx_prefix / "bin/ucx_perftest",
        *("-l", "-t", test, "-s", "8", "-w", "10", "-n", str(messages)),
    ]
    programs.run_on_model(side, command, ["--doorbell=trap", f"--stats={stats}"])
    if json.loads(stats.read_text())["messages"] < messages:
        raise Failure(f"the adapter did not carry the messages of ucx_perftest -t {test}")
    # What the context's thread does depends on how long the run takes.
    return callgrind.read(Path(f"{path}-01")).provider_instructions()


def count_under_ucx(programs: Programs, side: Side, rows: list[str]) -> Samples:
    """The difference between a long run and a short one leaves out starting and stopping."""
    few, many = UCX_MESSAGES
    for test in rows:
        short, long = (ucx_instructions(programs, side, test, count) for count in (few, many))
        yield Figure(side, Measure.UCX, test), (long - short) / (many - few)


def time_model(programs: Programs, side: Side, rows: list[str]) -> Samples:
    yield from parse(side, programs.run(side, [programs.build / "bench/bench-baseline"]))
    yield from parse(side, programs.run(side, [TOP / "bench/model"]))


def time_datagrams(programs: Programs, side: Side, rows: list[str]) -> Samples:
    """Each "ud" row brings its "udp" row with it."""
    ud_rows = [row for row in rows if row.startswith("ud.")]
    return ask("bench-timed", Measure.DATAGRAM_NS)(programs, side, ud_rows)
