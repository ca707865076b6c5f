# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Shows that every limit can fail, and that profiles and traces are read rightly."""

import tempfile
import unittest
from pathlib import Path

from . import callgrind, limits, measuring, sharing
from .figures import Failure, Measure

CHECKS = [check for table in limits.TABLES for check in table.checks()]


class Limits(unittest.TestCase):
    def test_each_holds_at_its_figure_and_fails_just_above(self) -> None:
        for check in CHECKS:
            with self.subTest(check):
                base = {check.base: 100.0} if check.base else {}
                most = check.limit * (100 if check.base else 1)
                self.assertIsNone(check.complaint(base | {check.figure: most}))
                self.assertIsNotNone(check.complaint(base | {check.figure: most + 0.002}))

    def test_none_is_on_a_time(self) -> None:
        self.assertLessEqual({check.figure.measure for check in CHECKS}, measuring.COUNTS.keys())


PROFILE = """\
desc: Trigger: Client Request: write 10
events: Ir Ge
fn=main
1 7
cfn=post
calls=1 1
2 1000
fn=post
1 30 2
2 10
"""


class Profiles(unittest.TestCase):
    def test_a_call_is_not_counted_twice(self) -> None:
        with tempfile.NamedTemporaryFile("w") as file:
            print(PROFILE, file=file, flush=True)
            profile = callgrind.read(Path(file.name))
        self.assertEqual(profile.label, "write 10")
        self.assertEqual(profile.by_function(Measure.INSTRUCTIONS), {"main": 7, "post": 40})
        self.assertEqual(profile.by_function(Measure.LOCKED), {"post": 2})


def trace(first: list[str], second: list[str]) -> list[str]:
    """The doorbell page is at 0x1000, the stack below 0x7000000, thread-locals below 0x9000."""
    return [
        "**1** row write 1000 7000000 9000",
        "**1** thread 1",
        *first,
        "**1** thread 2",
        *second,
        "**1** end",
    ]


class Traces(unittest.TestCase):
    def test_only_a_line_of_ordinary_memory_counts_as_shared(self) -> None:
        common = [" S 1000,8", " S 6ffff00,8", " S 8f00,4"]
        lines = trace([*common, " S 503c,8", " S 6000,8"], [*common, " M 5078,4", " L 6000,8"])
        self.assertEqual(list(sharing.shared_lines(lines)), [("write", 1)])

    def test_a_trace_without_doorbells_is_not_believed(self) -> None:
        with self.assertRaises(Failure):
            list(sharing.shared_lines(trace([], [])))
