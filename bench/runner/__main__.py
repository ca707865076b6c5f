# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The command line. bench/run builds what is needed, and then starts this."""

import argparse
import os
import sys

from . import callgrind, docs, measuring
from .figures import FENCE_PRICE, OURS, Failure, Measure
from .limits import TABLES
from .programs import OUTPUT
from .tables import Column, Line, Table

HELP = f"""\
A NAME is a table or a row. The tables are:
  {" ".join(table.name for table in TABLES)}

A row is send, write, read, recv, answer or empty, and then any of these, as in send.burst.4sge:
  .burst     16 calls of one signalled WR, then a poll
  .<N>list   one call of N WRs, then a poll; of sends, only the last is signalled
  .<N>sge    N SGEs                  .td        a thread domain and a single-threaded CQ
  .inline    inline data             .ex        ibv_wr_* and ibv_start_poll
  .srq       through an SRQ          .<N>qp     N QPs on the CQ, in a shuffled order
  .<N>wr     queues of N WRs         .capped    firmware refuses CQ rings above 2,048 entries
  .<N>cqe    a CQ of N entries

A row that is named is counted but not timed, and its cost is shown for each function.
Profiles for callgrind_annotate stay in build/rdma-core-65/bench/results.
"""


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="bench/run",
        description="Measures our provider beside rdma-core 65's, and fails on a missed limit.",
        epilog=HELP,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help="measure only these")
    parser.add_argument("--update-docs", action="store_true", help="rewrite the docs' figures")
    return parser.parse_args()


def table_of_rows(rows: list[str]) -> Table:
    measures = (*measuring.TRAFFIC, *measuring.EXECUTED, Measure.MISSES)
    columns = [Column(measure, measure) for measure in measures]
    return Table("rows", "Upstream / ours, for one round", columns, [Line(r, r) for r in rows])


def print_profile(name: str, measure: Measure) -> None:
    profile = callgrind.read(OUTPUT / name)
    rounds = int(profile.label.split()[1])
    costs = [each for each in profile.by_function(measure).most_common() if each[1] > rounds / 20]
    if costs:
        print(f"\n{measure} in {os.path.relpath(OUTPUT / name)}")
    for function, cost in costs:
        print(f"{cost / rounds:8.1f}  {function}")


def main() -> int:
    arguments = parse_arguments()
    tables = [table for table in TABLES if table.name in arguments.names or not arguments.names]
    if rows := [name for name in arguments.names if all(name != table.name for table in TABLES)]:
        tables.append(table_of_rows(rows))
    OUTPUT.mkdir(exist_ok=True)
    results = measuring.measure({figure for table in tables for figure in table.figures()})

    sections = {table.name: table.markdown(results) for table in tables}
    if FENCE_PRICE in results:
        sections["price"] = docs.describe_price(results[FENCE_PRICE])
    for name, section in sections.items():
        print(f"\n{name}\n{section}", end="")
    for row in rows:
        for side in OURS:
            print_profile(f"{side}.{row}.verbs", Measure.INSTRUCTIONS)
            print_profile(f"{side}.{row}.rounds", Measure.MISSES)
    if arguments.update_docs:
        docs.update(sections)

    checks = dict.fromkeys(check for table in tables for check in table.checks())
    missed = [complaint for check in checks if (complaint := check.complaint(results))]
    if checks:
        held = len(checks) - len(missed)
        print(f"\n{held} of {len(checks)} limits hold. They guard against regressions.", flush=True)
    for complaint in missed:
        print(f"MISSED: {complaint}", file=sys.stderr)
    return 1 if missed else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except Failure as failure:
        sys.exit(f"bench/run: {failure}")
