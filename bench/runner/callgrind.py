# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Reads a profile that callgrind wrote with --dump-instr=yes."""

import re
import subprocess
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

from .figures import Failure

# Callgrind's counts are unsigned. One can wrap if another thread is in a call when they are zeroed.
UNDERFLOW = 1 << 63

OPTIONS = ["-q", "--dump-instr=yes", "--compress-strings=no", "--compress-pos=no"]

# For doorbells that the model traps. Callgrind counts whole blocks of instructions, so what follows
# a faulting store in its block would count twice. With blocks of one instruction, the registers
# from which the model reads the doorbell's value are also up to date.
TRAP_OPTIONS = ["--vex-guest-max-insns=1"]

# The L1 data cache of most servers. Left to itself, callgrind would copy this machine's.
CACHE_OPTIONS = ["--cache-sim=yes", "--I1=32768,8,64", "--D1=32768,8,64", "--LL=8388608,16,64"]

# The instructions that order stores, on x86-64 and arm64, as objdump lists them.
FENCE = re.compile(r"^ *([0-9a-f]+):\s+(?:[sm]fence|d[ms]b\s+(?!\w*ld)\w+)\s*$", re.MULTILINE)


@cache
def fence_addresses(library: str) -> frozenset[int]:
    code = subprocess.check_output(["objdump", "-d", "--no-show-raw-insn", library], text=True)
    return frozenset(int(address, 16) for address in FENCE.findall(code))


def is_provider(library: str) -> bool:
    return re.match(r"libmana(-rdmav\d+)?\.so", Path(library).name) is not None


def is_libc(library: str) -> bool:
    return Path(library).name.startswith("libc.so")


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

    def in_provider(self) -> Iterator[tuple[Place, int]]:
        return ((at, count) for at, count in self.costs["Ir"].items() if is_provider(at.library))

    def provider_instructions(self) -> int:
        """With what it calls in libc. Kernel commands go to the model, and are left out."""
        in_libc = sum(
            count
            for (caller, callee), count in self.calls.items()
            if is_provider(caller) and is_libc(callee)
        )
        return in_libc + sum(count for _, count in self.in_provider())

    def provider_fences(self) -> int:
        return sum(
            count for at, count in self.in_provider() if at.address in fence_addresses(at.library)
        )


def read(path: Path) -> Profile:
    profile = Profile()
    library = function = callee_library = ""
    in_call = False
    for line in path.read_text().splitlines():
        key, _, rest = line.partition("=")
        if line.startswith("0x"):
            address, _source_line, *costs = line.split()
            if any(int(cost) >= UNDERFLOW for cost in costs):
                raise Failure(f"{path}: a count of {function} is negative")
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
