# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What the benchmark measures, and the limit of each figure."""

from .figures import Measure, Side
from .tables import AgainstBase, AgainstUpstream, Capped, Line, Table, Timed, Traffic

VERSUS = ["Upstream", "Legacy", "Extended", "Ratio", "Limit"]
LEGACY_ONLY = (Side.LEGACY,)

BURSTS = [
    Line("send.burst.2sge.inline", "1/2", "Inline SENDs of 8 + 32 bytes"),
    Line("send.burst", "2/5", "SENDs of 1 SGE"),
    Line("send.burst.2sge", "1/2", "SENDs of 2 SGEs"),
    Line("send.burst.4sge", "1/2", "SENDs of 4 SGEs"),
    Line("write.burst.imm", "1/2", "WRITEs with immediate"),
    Line("recv.16list", "2/5", "Receives, in one list"),
]
SINGLES = [
    Line("send", "1/2", "One SEND"),
    Line("write", "1/2", "One WRITE"),
    Line("read", "1/2", "One READ"),
    Line("recv", "1/2", "One receive"),
    Line("write.32list", "2/5", "32 WRITEs, the last signalled"),
    Line("empty", "1/2", "An empty poll"),
]
LOCK_FREE = [
    Line("write.td", "0.365", "One WRITE, classic calls"),
    Line("write.td.ex", "2/5", "One WRITE, new calls"),
    Line("write.32list.td", "0.27", "32 WRITEs, classic calls"),
    Line("write.32list.td.ex", "1/3", "32 WRITEs, new calls"),
    Line("recv.td", "1/2", "One receive, classic calls"),
    Line("recv.td.ex", "1/2", "One receive, new poll"),
    Line("empty.td", "1/3", "An empty poll, classic call"),
    Line("empty.td.ex", "2/5", "An empty poll, new call"),
]
# The README's table.
HEADLINES = {
    "send.burst.2sge.inline": "Inline SENDs of a header and a payload, as MPI posts them",
    "recv.16list": "Receives, in lists of 16",
    "send.burst.4sge": "SENDs that gather 4 buffers",
    "write": "One WRITE and its poll",
    "write.32list": "WRITEs, in lists of 32",
    "empty": "An empty poll",
}
OTHER_TRAFFIC = {
    "read": "One READ",
    "write.td.ex": "One WRITE, new calls",
    "write.32list.td.ex": "32 WRITEs, new calls",
}
GROWTH = {
    "flush": "Move to ERR, and poll the flushed WRs",
    "destroy-unread": "Destroy with unread CQEs",
    "teardown": "After a mass failure, poll and destroy in turn",
    "srq-refill": "Refill a starved SRQ, one WR at a time",
    "srq-dereg": "Deregister MRs that an SRQ's WRs name",
}

TABLES: list[Table] = [
    AgainstUpstream("bursts", Measure.INSTRUCTIONS, ["A burst of 16", *VERSUS], BURSTS),
    AgainstUpstream("singles", Measure.INSTRUCTIONS, ["Work", *VERSUS], SINGLES),
    AgainstUpstream("lock-free", Measure.INSTRUCTIONS, ["Work", *VERSUS], LOCK_FREE),
    Capped(
        "ucx",
        Measure.UCX,
        ["Instructions for each message", "Legacy", "Extended", "Limit"],
        [Line("tag_bw", None, "ucx_perftest -t tag_bw, 8 bytes")],
    ),
    Traffic(
        "traffic",
        Measure.DOORBELLS,
        ["Upstream / ours, for each WR", "Doorbells", "Store fences", "CQEs", "Excess allowed"],
        [line._replace(limit="0") for line in BURSTS]
        + [Line(row, "0", title) for row, title in OTHER_TRAFFIC.items()]
        # Between two processes, timing decides whether a hundred WRs get one ACK CQE or three.
        + [Line(program, "0.05", program) for program in ("ib_write_bw", "ib_send_bw")],
    ),
    AgainstBase(
        "scale",
        Measure.INSTRUCTIONS,
        ["Work", "Base", "This", "Ratio", "Limit"],
        [
            Line("write.1000qp.shuffled", "1.15", "A WRITE at 1,000 QPs, against one", "write"),
            Line("recv.1000qp", "1.15", "A receive at 1,000 QPs, against one", "recv"),
            Line("recv.srq", "3/2", "An SRQ receive, against a plain one", "recv"),
            Line("recv.srq.256qp", "3/2", "The same at 256 QPs", "recv"),
            Line("recv.srq.256qp", "1.05", "An SRQ receive at 256 QPs, against one", "recv.srq"),
            Line("recv.srq.1wr", "3/2", "A nearly empty SRQ, against a plain receive", "recv"),
            Line("recv.srq.1wr.256qp", "3/2", "The same at 256 QPs", "recv"),
        ],
    ),
    AgainstUpstream(
        "cache",
        Measure.MISSES,
        ["L1 misses", *VERSUS],
        [Line("write.1000qp.shuffled", "3/4", "A WRITE at 1,000 QPs")],
    ),
    Capped(
        "heap",
        Measure.HEAP_BYTES,
        ["Bytes for a QP of", "Upstream", "Legacy", "Extended", "Limit"],
        [
            Line("write.16wr", "3072", "16 sends and 16 receives"),
            Line("write.128wr", "10240", "128 sends and 128 receives"),
            Line("write.1024wr", "67584", "1,024 sends and 1,024 receives"),
        ],
        with_upstream=True,
    ),
    AgainstUpstream(
        "cq-memory",
        Measure.CQ_BYTES,
        ["Bytes pinned by a CQ with one QP", *VERSUS],
        [
            Line("write.1cqe.1wr", "2", "1 entry; queues of 1"),
            Line("write.64cqe.32wr", "2", "64 entries; queues of 32"),
            Line("write.256cqe.128wr", "2", "256 entries; queues of 128"),
            Line("write.2048cqe.1024wr", "2", "2,048 entries; queues of 1,024"),
            Line("write.16cqe.128wr", "2", "16 entries; queues of 128"),
            Line("write.16cqe.2048wr", "2", "16 entries; queues of 2,048"),
        ],
    ),
    AgainstUpstream(
        "narrow",
        Measure.INSTRUCTIONS,
        ["A CQ of 16, with queues of 128", *VERSUS],
        [
            Line("write.16cqe.128wr", "1/2", "One WRITE"),
            Line("recv.16cqe.128wr", "3/4", "One receive"),
            Line("recv.16list.16cqe.128wr", "3/4", "Receives, in lists of 16"),
            Line("empty.16cqe.128wr", "3/4", "An empty poll"),
        ],
    ),
    Capped(
        "srq-memory",
        Measure.SRQ_MIB,
        ["Pinned for an SRQ", "MiB", "Limit"],
        [Line("2000", "100", "2,000 idle UCX peers")],
        LEGACY_ONLY,
    ),
    AgainstBase(
        "growth",
        Measure.GROWTH,
        ["Instructions for each QP or MR", "Of 400", "Of 4,000", "Ratio", "Limit"],
        [Line(f"{name}.4000", "2", title, f"{name}.400") for name, title in GROWTH.items()],
        LEGACY_ONLY,
    ),
    AgainstUpstream(
        "commands",
        Measure.COMMANDS,
        ["Firmware commands", "Upstream", "Legacy", "Ratio", "Limit"],
        [
            Line("plain", "1", "A plain QP"),
            Line("inline", "14/12", "With inline data", "plain"),
            Line("srq", "18/12", "On an SRQ", "plain"),
            Line("wake-up", "27/12", "Failing, and waking a sleeper", "plain"),
        ],
        LEGACY_ONLY,
    ),
    AgainstUpstream(
        "commands-extended",
        Measure.COMMANDS,
        ["Firmware commands", "Upstream", "Extended", "Ratio", "Limit"],
        # The extended format has one more ring, the MMQ.
        [Line("plain", "13/12", "A plain QP")],
        (Side.EXTENDED,),
    ),
    Capped(
        "sharing",
        Measure.SHARED_LINES,
        ["Each of two threads does", "Lines written by both", "Limit"],
        [
            Line("write.td.32wr", "0", "WRITEs, classic calls"),
            Line("write.td.ex.32wr", "0", "WRITEs, new calls"),
            Line("recv.td.32wr", "0", "Receives"),
            Line("write.32wr", "0", "WRITEs, with locks"),
        ],
        LEGACY_ONLY,
    ),
    Timed(
        "times",
        Measure.NS,
        ["Our time, against upstream's", "Legacy", "Extended"],
        [
            Line("send.burst.2sge.inline", None, "An inline SEND, in a burst"),
            Line("write", None, "One WRITE"),
            Line("write.1000qp.shuffled", None, "A WRITE at 1,000 QPs"),
        ],
    ),
    Timed(
        "two-cores",
        Measure.TWO_CORES_NS,
        ["Our time, against upstream's", "Legacy", "Extended"],
        [Line("write", None, "One thread posts WRITEs, another polls")],
    ),
    AgainstBase(
        "ud",
        Measure.DATAGRAM_NS,
        ["Nanoseconds for a message", "Bare UDP", "UD", "Ratio", "Limit"],
        [
            Line("ud.1", "3/2", "Latency: one at a time", "udp.1"),
            # A rate of at least 0.7 of UDP's.
            Line("ud.32", "10/7", "Rate: bursts of 32", "udp.32"),
        ],
        LEGACY_ONLY,
    ),
    Capped(
        "ud-calls",
        Measure.SYSTEM_CALLS,
        ["On a UD QP", "System calls", "Limit"],
        [
            # This shows that calls are seen at all. Under valgrind, reading the clock is one.
            Line("ud.1", None, "A message, sent and received"),
            Line("ud.idle", "0", "An empty poll, once the QP is quiet"),
        ],
        LEGACY_ONLY,
    ),
    AgainstBase(
        "model",
        Measure.YARDSTICK,
        ["On the model", "Yardstick", "perftest", "Ratio", "Limit"],
        [
            Line("ib_write_lat", None, "ib_write_lat of 2 bytes, in µs", "futex"),
            Line("ib_write_bw", None, "ib_write_bw of 64 KiB, in Gb/s", "process_vm_writev"),
        ],
        LEGACY_ONLY,
    ),
]
