# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Counts the cache lines that two threads both write, in valgrind's trace of memory accesses.

bench/counts.c puts marks in the trace. The doorbell page is left out, since on an adapter it is
not cached. Both threads do write there, which shows that the trace can see sharing.
"""

from collections.abc import Iterable, Iterator

from .figures import Failure

OPTIONS = ["-q", "--tool=lackey", "--basic-counts=no", "--trace-mem=yes", "--log-fd=1"]

LINE_BYTES = 64
PAGE_BYTES = 4096
STACK_BYTES = 1 << 20


def lines_of(start: int, size: int) -> range:
    return range(start // LINE_BYTES, (start + size - 1) // LINE_BYTES + 1)


def shared_lines(trace: Iterable[str]) -> Iterator[tuple[str, int]]:
    """Yields each row of the trace, with its count."""
    written: dict[str, set[int]] = {}
    row, thread = "", "0"
    doorbells = stack = thread_local = range(0)
    for line in trace:
        match line.split():
            case ["S" | "M", access] if thread != "0":
                address, size = access.split(",")
                written[thread].update(lines_of(int(address, 16), int(size)))
            case [_, "row", row, doorbell_page, frame, thread_pointer]:
                doorbells = lines_of(int(doorbell_page, 16), PAGE_BYTES)
                stack = lines_of(int(frame, 16) - STACK_BYTES, STACK_BYTES + PAGE_BYTES)
                thread_local = lines_of(int(thread_pointer, 16) - PAGE_BYTES, PAGE_BYTES)
                written = {"1": set(), "2": set()}
            case [_, "thread", thread]:
                pass
            case [_, "end"]:
                common = written["1"] & written["2"]
                if common.isdisjoint(doorbells):
                    raise Failure(f"{row}: the trace shows no doorbell that both threads rang")
                yield row, len(common.difference(doorbells, stack, thread_local))
