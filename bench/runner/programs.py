# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Starts the benchmark's programs on the model, over either provider."""

import os
import shlex
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from .figures import Failure, Side

TOP = Path(__file__).resolve().parents[2]
TIME_LIMIT_S = 900

Command = Sequence[str | Path]


@dataclass(frozen=True)
class Programs:
    build: Path
    # Where rdma-core 65 is installed, with its own provider.
    upstream_prefix: Path
    ucx_prefix: Path

    @property
    def output(self) -> Path:
        return self.build / "bench" / "results"

    def library_folder(self, side: Side) -> Path:
        return (self.upstream_prefix if side == Side.UPSTREAM else self.build) / "lib"

    def command(self, program: str, side: Side, *arguments: str) -> Command:
        """A program of ours is told where its provider must come from."""
        return [self.build / "bench" / program, self.library_folder(side), *arguments]

    def run(self, side: Side, command: Command, variables: Mapping[str, str] = {}) -> str:
        """Returns what the command printed."""
        environment = {**os.environ, **variables, "MANA_WQE_FORMAT": str(side)}
        if side == Side.UPSTREAM:
            del environment["MANA_WQE_FORMAT"]
        # Unlike subprocess, timeout(1) also ends what the command has started.
        command = ["timeout", str(TIME_LIMIT_S), *command]
        done = subprocess.run(command, env=environment, text=True, capture_output=True)
        if done.returncode:
            line = shlex.join(map(str, command))
            raise Failure(f"{side}: status {done.returncode} from {line}\n{done.stderr}")
        return done.stdout

    def run_on_model(self, side: Side, command: Command, options: Sequence[str] = ()) -> str:
        """The options are mana-sim's."""
        return self.run(side, [TOP / "tests/on-model", provider(side), *options, "--", *command])


def provider(side: Side) -> str:
    """mana-sim's option for that side."""
    return "--provider=system" if side == Side.UPSTREAM else "--provider=ours"
