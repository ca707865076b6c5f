# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Puts the figures into the README and docs/performance.md, and draws that page's chart."""

import os
import re
import subprocess
from pathlib import Path

from . import chart, limits
from .figures import OURS, Figure, Measure, Results, Side, upstream_row, value
from .programs import TOP
from .tables import markdown, show

SECTION = re.compile(r"(<!-- bench: (\S+) -->\n).*?(<!-- end -->)", re.DOTALL)


def describe_setup(load: float) -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    compiler = subprocess.check_output(["cc", "--version"], text=True).splitlines()[0]
    return (
        f"- Processor: {model[1] if model else 'unknown'}, {len(os.sched_getaffinity(0))} cores\n"
        f"- Load average at the start: {load:.2f}\n"
        f"- Compiler: {compiler}\n"
    )


def instructions(results: Results, row: str) -> tuple[float, float]:
    """Upstream's, and ours in the format that takes more."""
    return (
        value(results, Figure(Side.UPSTREAM, Measure.INSTRUCTIONS, upstream_row(row))),
        max(value(results, Figure(side, Measure.INSTRUCTIONS, row)) for side in OURS),
    )


def headlines(results: Results) -> str:
    lines = [["Work", "rdma-core 65", "libmana"]]
    for row, title in limits.HEADLINES.items():
        lines.append([title, *map(show, instructions(results, row))])
    return markdown(lines)


def update(sections: dict[str, str], results: Results) -> None:
    """A page has "<!-- bench: NAME -->" and "<!-- end -->" around each section that it shows."""

    def rewrite(old: re.Match[str]) -> str:
        return f"{old[1]}\n{sections[old[2]]}\n{old[3]}" if old[2] in sections else old[0]

    if {"bursts", "singles"} <= sections.keys():
        sections = sections | {"headlines": headlines(results)}
    for page in (TOP / "README.md", TOP / "docs/performance.md"):
        page.write_text(SECTION.sub(rewrite, page.read_text()))
    if "bursts" in sections:
        bursts = {line.title: instructions(results, line.row) for line in limits.BURSTS}
        title = "Instructions per work request, in bursts of 16 (fewer is better)"
        (TOP / "docs/performance.svg").write_text(chart.draw(title, bursts))
