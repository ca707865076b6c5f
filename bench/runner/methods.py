# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The ways to obtain figures. Each measures some rows on one side, and yields what it found."""

import re
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from . import callgrind, sharing
from .figures import Failure, Figure, Measure, Side
from .programs import OUTPUT, TOP, provider_file, provider_option, run, run_bench

Samples = Iterator[tuple[Figure, float]]
Method = Callable[[Side, list[str]], Samples]

# The instructions that flush a write-combining buffer, as objdump lists them.
FENCE = re.compile(r"^ *([0-9a-f]+):\s+[sm]fence\s*$", re.MULTILINE)


def parse(side: Side, output: str) -> Samples:
    """Reads lines of "MEASURE ROW VALUE"."""
    for line in output.splitlines():
        measure, row, number = line.split()
        yield Figure(side, Measure(measure), row), float(number)


def ask(work: str) -> Method:
    """For what the program measures by itself."""
    return lambda side, rows: parse(side, run_bench(side, "bench-plain", [work, *rows]))


def counting_fences(side: Side) -> list[str]:
    """The start of a command that passes bench/fences.c its variables."""
    provider = provider_file(side)
    code = subprocess.check_output(["objdump", "-d", "--no-show-raw-insn", provider], text=True)
    return ["env", f"BENCH_PROVIDER={provider}", f"BENCH_FENCES={' '.join(FENCE.findall(code))}"]


def count_traffic(side: Side, rows: list[str]) -> Samples:
    return parse(side, run_bench(side, "bench-plain", ["traffic", *rows], counting_fences(side)))


def count_program_fences(side: Side, rows: list[str]) -> Samples:
    """A row is a command. Its server and its client both count, from start to exit."""
    for row in rows:
        pair = [str(TOP / "bench/pair"), provider_option(side), *row.split()]
        fences, messages = map(int, run(side, [*counting_fences(side), *pair]).split())
        if not fences:
            raise Failure(f"{side}: no fence was seen under {row}")
        yield Figure(side, Measure.PROGRAM_FENCES, row), fences / messages


def profile(work: str, measures: Sequence[Measure], options: Sequence[str] = ()) -> Method:
    """For what callgrind counts. Each row's profile is kept, as SIDE.ROW.WORK."""

    def method(side: Side, rows: list[str]) -> Samples:
        with tempfile.TemporaryDirectory(dir=OUTPUT) as folder:
            under = ["valgrind", "--tool=callgrind", "--instr-atstart=no", "--collect-atstart=no"]
            under += [*callgrind.OPTIONS, *options, f"--callgrind-out-file={folder}/dump"]
            program = "bench-marked" if work == "verbs" else "bench-plain"
            run_bench(side, program, [work, *rows], under)
            for dump in Path(folder).glob("dump.*"):
                counts = callgrind.read(dump)
                row, units = counts.label.split()
                dump.rename(OUTPUT / f"{side}.{row}.{work}")
                for measure in measures:
                    total = counts.by_function(measure).total()
                    yield Figure(side, measure, row), total / int(units)

    return method


def count_shared_lines(side: Side, rows: list[str]) -> Samples:
    # The trace has a line for every instruction and load, which grep drops faster than we could.
    stores_only = ["bash", "-o", "pipefail", "-c", "\"$@\" | grep -v '^I\\|^ L'", "bash"]
    under = [*stores_only, "valgrind", *sharing.OPTIONS]
    trace = run_bench(side, "bench-plain", ["stores", *rows], under)
    for row, lines in sharing.shared_lines(trace.splitlines()):
        yield Figure(side, Measure.SHARED_LINES, row), lines


def time_datagrams(side: Side, rows: list[str]) -> Samples:
    """Each "ud" row brings its "udp" row with it."""
    return ask("datagram-time")(side, [row for row in rows if row.startswith("ud.")])
