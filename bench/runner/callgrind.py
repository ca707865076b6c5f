# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Reads a profile that callgrind wrote with OPTIONS."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from .figures import Measure

OPTIONS = ["-q", "--compress-strings=no", "--compress-pos=no"]

# The L1 data cache of most servers. Left to itself, callgrind would copy this machine's.
CACHE_OPTIONS = ["--cache-sim=yes", "--I1=32768,8,64", "--D1=32768,8,64", "--LL=8388608,16,64"]

# Callgrind's names for what these measures count.
EVENTS = {
    Measure.INSTRUCTIONS: ["Ir"],
    Measure.GROWTH: ["Ir"],
    Measure.LOCKED: ["Ge"],
    Measure.MISSES: ["D1mr", "D1mw"],
    Measure.SYSTEM_CALLS: ["sysCount"],
}


@dataclass
class Profile:
    # What the program passed to CALLGRIND_DUMP_STATS_AT().
    label: str = ""
    # For each event, such as "Ir" for instructions, what each function cost by itself.
    costs: dict[str, Counter[str]] = field(default_factory=dict)

    def by_function(self, measure: Measure) -> Counter[str]:
        return sum((self.costs[event] for event in EVENTS[measure]), Counter())


def read(path: Path) -> Profile:
    profile = Profile()
    function = previous_key = ""
    for line in path.read_text().splitlines():
        key, _, rest = line.partition("=")
        # The line after "calls" has the cost of whole calls, which their callees list again.
        if line[:1].isdigit() and previous_key != "calls":
            _source_line, *costs = line.split()
            # Costs of zero are left out at the end of a line.
            for counter, cost in zip(profile.costs.values(), costs):
                counter[function] += int(cost)
        elif key == "fn":
            function = rest
        elif line.startswith("events: "):
            profile.costs = {event: Counter() for event in line.split()[1:]}
        elif line.startswith("desc: Trigger: Client Request: "):
            profile.label = line.split(": ", 3)[3]
        previous_key = key
    return profile
