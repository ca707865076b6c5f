# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What the benchmark measures, and the limits.

A limit guards against regressions, and is no goal. Only counts have one, as times are too noisy.
"""

from .figures import Measure as M
from .figures import Side
from .tables import Column, Line, Table, base_alone, ours_alone, ratio

BOTH_APIS = ("", ".ex")
LEGACY_ONLY = (Side.LEGACY,)
# For every row that upstream can run.
BEATS_UPSTREAM = {M.FENCES: 1, M.INSTRUCTIONS: 3 / 5}

ROUNDS = [
    Line("write", "A signalled WRITE, and its poll", {M.FENCES: 1}),
    Line("send", "A signalled SEND, and its poll", {M.FENCES: 1}),
    Line("read", "A READ", {M.FENCES: 2}),
    Line("write.32list", "32 WRITEs in a list, the last signalled", {M.FENCES: 1, M.CQES: 1}),
    Line("read.32list", "32 READs in a list", {M.FENCES: 2}),
    Line("answer", "Take a message, repost, and answer", {M.FENCES: 2}),
    Line("answer.srq.512wr", "The same through an SRQ, as MPI does", {M.FENCES: 1.25}),
    Line("recv.srq.512wr", "One message of a stream into an SRQ", {M.FENCES: 0.25}),
]
CALLS = [
    Line("write", "One WRITE"),
    Line("write.td", "... on a thread domain"),
    Line("write.td.ex", "... and by the new calls"),
    Line("write.32list", "WRITEs in lists of 32", per=32),
    Line("write.32list.td.ex", "... on a thread domain, by the new calls", per=32),
    Line("send.burst", "SENDs in bursts of 16", per=16),
    Line("send.burst.4sge", "... that gather 4 buffers", per=16),
    Line("send.burst.2sge.inline", "... of 8 + 32 bytes inline", per=16),
    Line("recv", "One receive"),
    Line("recv.srq.512wr", "... through an SRQ"),
    Line("recv.16list", "Receives in lists of 16", per=16),
    Line("empty", "An empty poll"),
    Line("empty.1000qp.1024cqe.512wr.capped", "... with 1,000 QPs on the CQ"),
]
CROWDED_WRITE = "write.1000qp.1024cqe"
GROWTH = {
    "flush": "Move to ERR, and poll the flushed WRs",
    "destroy-unread": "Destroy with unread CQEs",
    "teardown": "After a mass failure, poll and destroy in turn",
    "srq-refill": "Refill a starved SRQ, one WR at a time",
    "srq-dereg": "Deregister MRs that an SRQ's WRs name",
}

TABLES = [
    Table(
        "headlines",
        "One round",
        [
            Column("Fences: rdma-core 65", M.FENCES, base_alone),
            Column("libmana", M.FENCES, ours_alone),
            Column("Our share: priced time", M.PRICED_NS, ratio),
            Column("instructions", M.INSTRUCTIONS, ratio),
        ],
        ROUNDS,
        BEATS_UPSTREAM,
        suffixes=BOTH_APIS,
    ),
    Table(
        "traffic",
        "Upstream / ours, for one round",
        [
            Column("Doorbells", M.DOORBELLS),
            Column("CQEs", M.CQES),
            Column("Locked", M.LOCKED),
            Column("Instructions", M.INSTRUCTIONS),
            Column("ns", M.NS),
            Column("Priced ns", M.PRICED_NS),
        ],
        [line._replace(limits={}) for line in ROUNDS],
        {M.DOORBELLS: 1, M.CQES: 1},
        suffixes=BOTH_APIS,
    ),
    Table(
        "calls",
        "Upstream / ours, for each WR",
        [
            Column("Fences", M.FENCES),
            Column("Locked", M.LOCKED),
            Column("Instructions", M.INSTRUCTIONS),
            Column("Priced ns", M.PRICED_NS),
        ],
        CALLS,
        BEATS_UPSTREAM,
    ),
    Table(
        "programs",
        "Fences for each message",
        [
            Column("Upstream", M.PROGRAM_FENCES, base_alone),
            Column("Ours", M.PROGRAM_FENCES, ours_alone),
        ],
        [
            Line("ib_write_lat", "`ib_write_lat`"),
            Line("ib_read_bw -l 32", "`ib_read_bw -l 32`"),
            Line("ucx_perftest -t tag_lat", "`ucx_perftest -t tag_lat`", {M.PROGRAM_FENCES: 1.5}),
        ],
        {M.PROGRAM_FENCES: 3 / 4},
        LEGACY_ONLY,
    ),
    Table(
        "crowd",
        "Upstream / ours",
        [
            Column("Instructions", M.INSTRUCTIONS),
            Column("L1 misses", M.MISSES),
            Column("ns", M.NS),
            Column("Priced ns", M.PRICED_NS),
        ],
        [Line(CROWDED_WRITE, "One WRITE, with 1,000 QPs")],
        BEATS_UPSTREAM | {M.MISSES: 0.8},
    ),
    Table(
        "scale",
        "Instructions",
        [Column("One QP / many", M.INSTRUCTIONS), Column("Ratio", M.INSTRUCTIONS, ratio)],
        [
            Line(CROWDED_WRITE, "A WRITE, with 1,000", base="write"),
            Line("recv.1000qp", "A receive, with 1,000", base="recv"),
            Line("recv.srq.512wr.256qp", "An SRQ's receive, with 256", base="recv.srq.512wr"),
        ],
        {M.INSTRUCTIONS: 5 / 4},
    ),
    Table(
        "growth",
        "Instructions for each QP or MR",
        [Column("Of 200 / 2,000", M.GROWTH), Column("Ratio", M.GROWTH, ratio)],
        [Line(f"{name}.2000", title, base=f"{name}.200") for name, title in GROWTH.items()],
        {M.GROWTH: 3 / 2},
        LEGACY_ONLY,
    ),
    Table(
        "heap",
        "Upstream / ours, for a QP",
        [Column("Bytes beyond its rings", M.HEAP_BYTES)],
        [Line(f"write.{depth}wr", f"Queues of {depth:,} WRs") for depth in (16, 1024)],
        {M.HEAP_BYTES: 1},
    ),
    Table(
        "commands",
        "Upstream / ours, for the life of a CQ and a QP",
        [Column("Firmware commands", M.COMMANDS)],
        [
            Line("write", "A plain QP", {M.COMMANDS: 14}),
            Line("write.inline.srq", "With inline data and an SRQ", {M.COMMANDS: 24}),
        ],
    ),
    Table(
        "sharing",
        "Two threads, each with a QP and a CQ",
        [Column("Cache lines that both write", M.SHARED_LINES, ours_alone)],
        [
            Line("answer.32wr", "With locks", {M.SHARED_LINES: 0}),
            Line("answer.32wr.td.ex", "On thread domains, by the new calls", {M.SHARED_LINES: 0}),
        ],
        formats=LEGACY_ONLY,
    ),
    Table(
        "ud",
        "A message of 64 bytes",
        [Column("ns: bare UDP / UD", M.DATAGRAM_NS), Column("Ratio", M.DATAGRAM_NS, ratio)],
        [Line("ud.1", "One at a time", base="udp.1"), Line("ud.32", "Bursts of 32", base="udp.32")],
        formats=LEGACY_ONLY,
    ),
    Table(
        "ud-calls",
        "On a UD QP",
        [Column("System calls", M.SYSTEM_CALLS, ours_alone)],
        [
            # This shows that calls are seen at all.
            Line("ud.send", "A send, and its poll"),
            Line("ud.idle", "An empty poll, once the QP is quiet", {M.SYSTEM_CALLS: 0}),
        ],
        formats=LEGACY_ONLY,
    ),
]
