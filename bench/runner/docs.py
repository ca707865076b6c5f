# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Puts the figures into the README and docs/performance.md."""

import re
import subprocess
from pathlib import Path

from .programs import TOP

SECTION = re.compile(r"(<!-- bench: (\S+) -->\n).*?(<!-- end -->)", re.DOTALL)


def describe_price(fence_ns: float) -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    compiler = subprocess.check_output(["cc", "--version"], text=True).splitlines()[0]
    return (
        f"A fence is priced at {fence_ns:.0f} ns. Priced time is an estimate, and no adapter's"
        f" result.\nProcessor: {model[1] if model else 'unknown'}. Compiler: {compiler}.\n"
    )


def update(sections: dict[str, str]) -> None:
    """A page has "<!-- bench: NAME -->" and "<!-- end -->" around each section that it shows."""

    def rewrite(old: re.Match[str]) -> str:
        return f"{old[1]}\n{sections[old[2]]}\n{old[3]}" if old[2] in sections else old[0]

    for page in (TOP / "README.md", TOP / "docs/performance.md"):
        page.write_text(SECTION.sub(rewrite, page.read_text()))
