# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Shows that every limit can fail, and that profiles and traces are read rightly."""

import tempfile
import unittest
from fractions import Fraction
from pathlib import Path

from . import callgrind, limits, sharing
from .figures import Failure, Figure, Results, Side
from .tables import AgainstBase, AgainstUpstream, Line, Table, Traffic

BASE = 100.0


def at_limit(table: Table, line: Line, limit: Fraction) -> float:
    """Our figure that just meets the limit, if what it is compared with is BASE."""
    if isinstance(table, AgainstUpstream | AgainstBase):
        return BASE * limit
    return BASE + limit if isinstance(table, Traffic) else float(limit)


class Limits(unittest.TestCase):
    def test_each_of_our_figures_passes_below_its_limit_and_fails_above(self) -> None:
        for table in limits.TABLES:
            for line in table.lines:
                if line.limit is not None:
                    with self.subTest(table=table.name, row=line.row):
                        self.check(table, line, at_limit(table, line, Fraction(line.limit)))

    def test_a_ratio_that_equals_its_limit_meets_it(self) -> None:
        for count in range(1, 50):
            self.assertFalse(Line("row", f"{count}/12", "title").exceeded_by(count / 12))

    def check(self, table: Table, line: Line, limit: float) -> None:
        def is_judged(figure: Figure) -> bool:
            return figure.side != Side.UPSTREAM and figure.row == line.row

        figures = table.figures(line)
        good: Results = {
            figure: [limit - 0.01 if is_judged(figure) else BASE] for figure in figures
        }
        self.assertEqual(table.judge(line, good).complaints, [])
        self.assertEqual(len(table.judge(line, good).cells) + 1, len(table.headings))
        self.assertTrue(any(map(is_judged, figures)))
        for figure in filter(is_judged, figures):
            self.assertEqual(len(table.judge(line, good | {figure: [limit + 0.01]}).complaints), 1)


PROFILE = """\
desc: Trigger: Client Request: write 10
events: Ir D1mr
ob=/bin/program
fn=main
0x10 1 7
cob=/lib/libmana.so.1
cfn=post
calls=1 0x20 1
0x14 2 1000
ob=/lib/libmana.so.1
fn=post
0x20 1 30 2
cob=/lib/libc.so.6
cfn=memcpy
calls=1 0x30 1
0x24 2 5
cob=/lib/libmana-sim-host.so
cfn=ioctl
calls=1 0x40 1
0x28 3 965
ob=/lib/libc.so.6
fn=memcpy
0x30 1 5 1
"""


def read(text: str) -> callgrind.Profile:
    with tempfile.NamedTemporaryFile("w") as file:
        print(text, file=file, flush=True)
        return callgrind.read(Path(file.name))


class Profiles(unittest.TestCase):
    def test_a_count_that_has_wrapped_is_not_believed(self) -> None:
        with self.assertRaises(Failure):
            read(PROFILE.replace("0x24 2 5", f"0x24 2 {2**64 - 5}"))

    def test_the_provider_pays_for_libc_but_not_for_the_model(self) -> None:
        profile = read(PROFILE)
        self.assertEqual(profile.label, "write 10")
        self.assertEqual(profile.by_function("Ir"), {"main": 7, "post": 30, "memcpy": 5})
        self.assertEqual(profile.by_function("D1mr"), {"post": 2, "memcpy": 1})
        self.assertEqual(profile.provider_instructions(), 35)


def trace(first: list[str], second: list[str]) -> list[str]:
    """The doorbell page is at 0x1000, and the stack below 0x7000000."""
    return [
        "**1** row write 1000 7000000",
        "**1** thread 1",
        *first,
        "**1** thread 2",
        *second,
        "**1** end",
    ]


class Traces(unittest.TestCase):
    def test_only_a_line_of_ordinary_memory_counts_as_shared(self) -> None:
        common = [" S 1000,8", " S 6ffff00,8"]
        lines = trace([*common, " S 503c,8", " S 6000,8"], [*common, " M 5078,4", " L 6000,8"])
        self.assertEqual(list(sharing.shared_lines(lines)), [("write", 1)])

    def test_a_trace_without_doorbells_is_not_believed(self) -> None:
        with self.assertRaises(Failure):
            list(sharing.shared_lines(trace([], [])))
