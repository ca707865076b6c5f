# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Reads a profile that callgrind wrote with --dump-instr=yes."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

OPTIONS = ["--tool=callgrind", "--dump-instr=yes", "--compress-strings=no", "--compress-pos=no"]

# The L1 data cache of most servers. Left to itself, callgrind would copy this machine's.
CACHE_OPTIONS = ["--cache-sim=yes", "--I1=32768,8,64", "--D1=32768,8,64", "--LL=8388608,16,64"]


class Place(NamedTuple):
    library: str
    function: str
    address: int


@dataclass
class Profile:
    # What the program passed to CALLGRIND_DUMP_STATS_AT().
    label: str = ""
    # For each event, such as "Ir" for instructions, what each instruction cost by itself.
    costs: dict[str, Counter[Place]] = field(default_factory=dict)
    # The instructions of whole calls, by the caller's library and the callee's.
    calls: Counter[tuple[str, str]] = field(default_factory=Counter)

    def by_function(self, *events: str) -> Counter[str]:
        functions: Counter[str] = Counter()
        for event in events:
            for place, cost in self.costs[event].items():
                functions[place.function] += cost
        return +functions


def read(path: Path) -> Profile:
    profile = Profile()
    library = function = callee_library = ""
    in_call = False
    for line in path.read_text().splitlines():
        key, _, rest = line.partition("=")
        if line.startswith("0x"):
            address, _source_line, *costs = line.split()
            if in_call:
                profile.calls[library, callee_library or library] += int(costs[0]) if costs else 0
                in_call, callee_library = False, ""
                continue
            # Costs of zero are left out at the end of a line.
            for counter, cost in zip(profile.costs.values(), costs):
                counter[Place(library, function, int(address, 16))] += int(cost)
        elif key == "ob":
            library = rest
        elif key == "fn":
            function = rest
        elif key == "cob":
            callee_library = rest
        elif key == "calls":
            in_call = True
        elif line.startswith("events: "):
            profile.costs = {event: Counter() for event in line.split()[1:]}
        elif line.startswith("desc: Trigger: Client Request: "):
            profile.label = line.split(": ", 3)[3]
    return profile
