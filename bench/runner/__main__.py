# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The command line. bench/run builds what is needed, and then starts this."""

import argparse
import os
import sys
import textwrap
from dataclasses import replace
from pathlib import Path

from . import callgrind, docs, limits, measuring, methods
from .figures import OURS, Failure, Measure, Results
from .programs import Programs
from .tables import AgainstUpstream, Capped, Line, Table, markdown

# The variables in which bench/run passes the fields of Programs.
FOLDERS = ("MANA_BUILD", "UPSTREAM_PREFIX", "UCX_PREFIX")
PROFILED = (Measure.INSTRUCTIONS, Measure.MISSES)

HELP = f"""\
A NAME is a table or a row. The tables are:
{textwrap.indent(textwrap.fill(" ".join(table.name for table in limits.TABLES), 90), "  ")}

A row is send, write, read, recv or empty, and then any of these, as in send.burst.2sge.inline:
  .burst     16 calls of one signalled WR, then one poll
  .<N>list   one call of N WRs, then one poll; of sends, only the last is signalled
  .<N>sge    N SGEs                  .td        a thread domain and a single-threaded CQ
  .inline    inline data             .ex        ibv_wr_* and ibv_start_poll
  .imm       with an immediate       .srq       through an SRQ
  .<N>wr     queues of N WRs         .<N>qp     N QPs on the CQ, used in turn or .shuffled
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
    arguments = parser.parse_args()
    if arguments.update_docs and set(arguments.names) - {table.name for table in limits.TABLES}:
        parser.error("--update-docs rewrites whole tables, and takes no row")
    return arguments


def table_for_row(row: str) -> Table:
    """For a row that has no limit. Upstream has no SRQ."""
    lines = [Line(row, None, row)]
    if "srq" in row.split("."):
        headings = ["Work", "Legacy", "Extended", "Limit"]
        return Capped(row, Measure.INSTRUCTIONS, headings, lines)
    return AgainstUpstream(row, Measure.INSTRUCTIONS, ["Work", *limits.VERSUS], lines)


def select(names: list[str]) -> list[Table]:
    tables = []
    for table in limits.TABLES:
        lines = [line for line in table.lines if line.row in names]
        if not names or table.name in names:
            tables.append(table)
        elif lines and table.measure in PROFILED:
            tables.append(replace(table, lines=lines))
    known = {name for table in tables for line in table.lines for name in (table.name, line.row)}
    return tables + [table_for_row(name) for name in names if name not in known]


def print_profiles(programs: Programs, rows: list[str], results: Results) -> None:
    for side, measure, row in sorted(results, key=lambda figure: figure[::-1]):
        if side in OURS and row in rows and measure in PROFILED:
            path = programs.output / f"{side}.{row}.{measure}"
            profile = callgrind.read(path)
            wrs = int(profile.label.split()[1])
            print(f"\n{os.path.relpath(path)}")
            for function, cost in profile.by_function(*methods.EVENTS[measure]).most_common():
                if cost / wrs >= 0.05:
                    print(f"{cost / wrs:8.1f}  {function}")


def main() -> int:
    arguments = parse_arguments()
    programs = Programs(*(Path(os.environ[name]) for name in FOLDERS))
    programs.output.mkdir(exist_ok=True)
    load = os.getloadavg()[0]
    tables = select(arguments.names)
    wanted = {figure for table in tables for line in table.lines for figure in table.figures(line)}
    results = measuring.measure(programs, wanted)

    sections = (
        {"setup": docs.describe_setup(load)}
        if any(table.name == "times" for table in tables)
        else {}
    )
    missed = []
    for table in tables:
        cells = [table.headings]
        for line in table.lines:
            verdict = table.judge(line, results)
            cells.append([line.title, *verdict.cells])
            missed += [
                f"{line.row}: {why}; the limit is {line.limit}" for why in verdict.complaints
            ]
        sections[table.name] = markdown(cells)
    for name, section in sections.items():
        print(f"\n{name}\n{section}", end="")
    print_profiles(programs, arguments.names, results)
    if arguments.update_docs:
        docs.update(sections, results)
    sys.stdout.flush()
    for complaint in missed:
        print(f"MISSED: {complaint}", file=sys.stderr)
    return 1 if missed else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except Failure as failure:
        sys.exit(f"bench/run: {failure}")
