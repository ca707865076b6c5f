# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Checks that each datapath verb of an arm64 libmana has the device barriers that it needs.

Usage: barriers.py LIBRARY

The check follows calls from each verb's entry point, so the functions behind it may be renamed,
split and inlined. It finds a barrier that a verb lacks, and any doorbell of a post that is not
ordered after the WQEs. It does not prove that each barrier is in the right place on every path.
"""

import re
import sys
from dataclasses import dataclass
from enum import Enum

from arm64_code import Function, read_functions


class Barrier(Enum):
    # Those for threads are inner-shareable, and would not order what a device sees.
    READ = "a barrier between a CQE's owner bits and its body (dmb oshld)"
    WRITE = "a barrier between the WQEs and the rollback area (dmb oshst)"
    FLUSH = "a doorbell that is flushed (dsb st)"
    UNORDERED_DOORBELL = "a doorbell that may overtake its WQEs (no dmb oshst before it)"


@dataclass
class Verb:
    entry: str
    # The struct that the functions doing its work are handed. Only their barriers count, so that
    # one in some slow path cannot cover for them. With None, any function that it calls will do.
    argument: str | None
    needs: list[Barrier]
    posts: bool = False


VERBS = [
    Verb("mana_post_send", "ibv_send_wr", [Barrier.WRITE, Barrier.FLUSH], posts=True),
    Verb("wr_complete", None, [Barrier.WRITE, Barrier.FLUSH], posts=True),
    Verb("mana_post_recv", "ibv_recv_wr", [Barrier.FLUSH], posts=True),
    Verb("mana_poll_cq", "ibv_wc", [Barrier.READ, Barrier.WRITE]),
    Verb("mana_sq_try_rearm", None, [Barrier.FLUSH]),
    Verb("mana_req_notify_cq", None, [Barrier.READ, Barrier.FLUSH]),
]


def barriers_in(function: Function) -> set[Barrier]:
    # One letter for each barrier, and for each store that is not to the stack.
    letters = {"dmb oshld": "R", "dmb oshst": "W", "dsb st": "F"}
    trace = "".join(
        "s" if re.match(r"st\w+ (?!.*\[(sp|x29))", instruction) else letters.get(instruction, "")
        for instruction in function.instructions
    )
    patterns = {
        Barrier.READ: "R",
        Barrier.WRITE: "W(?!s(Ws)?F)",  # Not a doorbell's own; two may share a flush.
        Barrier.FLUSH: "F",
        Barrier.UNORDERED_DOORBELL: "(?<!Ws)F",
    }
    return {barrier for barrier, pattern in patterns.items() if re.search(pattern, trace)}


def reached_from(
    entry: Function, argument: str | None, functions: list[Function]
) -> list[Function]:
    """A call through a pointer is taken to reach every function that is handed the argument."""
    reached = [entry]
    for caller in reached:
        passes_argument = caller.calls_pointer and argument in caller.arguments
        for callee in functions:
            is_called = callee.address in caller.targets
            may_be_called = passes_argument and argument in callee.arguments
            if (is_called or may_be_called) and callee not in reached:
                reached.append(callee)
    return reached


def faults_of(verb: Verb, functions: list[Function]) -> list[str]:
    entries = [function for function in functions if function.name == verb.entry]
    if len(entries) != 1:
        return [f"is the name of {len(entries)} functions; correct VERBS in {__file__}"]

    reached = reached_from(entries[0], verb.argument, functions)
    workers = [f for f in reached if verb.argument is None or verb.argument in f.arguments]
    found = {barrier for function in workers for barrier in barriers_in(function)}
    faults = [f"lacks {barrier.value}" for barrier in verb.needs if barrier not in found]
    if verb.posts:
        faults += [
            f"reaches {Barrier.UNORDERED_DOORBELL.value} in {function.name}"
            for function in reached
            if Barrier.UNORDERED_DOORBELL in barriers_in(function)
        ]
    return faults


def main(library: str) -> int:
    # What software adds has entry points of the same shape, and must not cover for plain QPs.
    functions = [f for f in read_functions(library) if not re.search("/mana/(soft|raw)/", f.source)]
    status = 0
    for verb in VERBS:
        faults = faults_of(verb, functions)
        for line in faults or ["has its barriers"]:
            print(verb.entry, line)
        if faults:
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]) if len(sys.argv) == 2 else __doc__)
