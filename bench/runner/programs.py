# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Starts the benchmark's programs on the model, over either provider."""

import os
import shlex
import subprocess
from collections.abc import Sequence
from pathlib import Path

from .figures import Failure, Side

TOP = Path(__file__).resolve().parents[2]
# As bench/run has built it.
BUILD = TOP / "build/rdma-core-65"
OUTPUT = BUILD / "bench/results"
TIME_LIMIT_S = 600

Command = Sequence[str | Path]


def provider_option(side: Side) -> str:
    return "--provider=system" if side == Side.UPSTREAM else "--provider=ours"


def provider_file(side: Side) -> Path:
    """Ours is the file that is shipped, and not the model's own build of it."""
    prefix = Path(os.environ["UPSTREAM_PREFIX"]) if side == Side.UPSTREAM else BUILD
    return (prefix / "lib/libmana.so.1").resolve()


def run(side: Side, command: Command) -> str:
    """Returns what the command printed."""
    environment = {**os.environ, "MANA_WQE_FORMAT": str(side)}
    if side == Side.UPSTREAM:
        del environment["MANA_WQE_FORMAT"]
    # Unlike subprocess, timeout(1) also ends what the command has started.
    command = ["timeout", str(TIME_LIMIT_S), *command]
    done = subprocess.run(command, env=environment, text=True, capture_output=True)
    if done.returncode:
        line = shlex.join(map(str, command))
        raise Failure(f"{side}: status {done.returncode} from {line}\n{done.stderr}")
    return done.stdout


def run_bench(side: Side, program: str, arguments: Sequence[str], under: Command = ()) -> str:
    """Runs bench-plain or bench-marked, which checks that it was given the right provider."""
    model: Command = [TOP / "tests/on-model", provider_option(side), "--doorbell=trap", "--"]
    return run(side, [*model, *under, BUILD / "bench" / program, provider_file(side), *arguments])
