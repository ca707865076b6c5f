# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# For scripts that run MPI jobs on hosts of their own, where none of the user's settings apply.
# shellcheck source=tests/hosts/hosts.sh
. "$(dirname "${BASH_SOURCE[0]}")/../hosts/hosts.sh"
# shellcheck source=tests/apps/programs.sh
. "$(dirname "${BASH_SOURCE[0]}")/../apps/programs.sh"
# shellcheck source=tests/mpi/clean.sh
. "$(dirname "${BASH_SOURCE[0]}")/clean.sh"

# use_mpi debian|open-mpi-5|mpich: puts that MPI first on the path, and builds $exercise with it.
use_mpi() {
	local prefix

	case $1 in
	debian) build_exercise mpicc && return ;;
	open-mpi-5) prefix=${OPEN_MPI_5_PREFIX:?} ;;
	mpich) prefix=${MPICH_PREFIX:?} ;;
	*) fail "there is no MPI '$1'" ;;
	esac
	PATH=$prefix/bin:$PATH
	OMPI_CC=cc MPICH_CC=cc build_exercise mpicc "-Wl,-rpath,$prefix/lib"
}

# make_rsh: writes $scratch/rsh, which starts a command on host b as ssh would, with next to no
# environment. Host b gets a name and shared memory of its own, so that nothing takes it for a.
make_rsh() {
	cat >"$scratch/rsh" <<-END
		#!/bin/bash
		shift
		exec ${on_b[*]@Q} unshare --uts --ipc env -i HOME=${HOME@Q} PATH=${PATH@Q} \\
			${LD_LIBRARY_PATH:+LD_LIBRARY_PATH=${LD_LIBRARY_PATH@Q}} sh -c "hostname b; \$*"
	END
	chmod +x "$scratch/rsh"
}

# ip_bytes: prints all that both hosts have sent each other by IP: UD, TCP and the launcher's own.
ip_bytes() {
	ip -json -statistics link show "$netdev" | jq '.[0].stats64 | .tx.bytes + .rx.bytes'
}
