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

# use_both_hosts: sets ${mpirun[@]}, which reaches host b as ssh would, with next to no environment,
# and $rank, which runs $exercise under a mana-sim of its own with none of the settings it supplies.
# Host b gets a name and shared memory of its own, so that nothing takes it for a.
use_both_hosts() {
	local rsh=$scratch/rsh

	rank=$scratch/rank
	cat >"$rsh" <<-END
		#!/bin/bash
		shift
		exec ${on_b[*]@Q} unshare --uts --ipc env -i HOME=${HOME@Q} PATH=${PATH@Q} \\
			${LD_LIBRARY_PATH:+LD_LIBRARY_PATH=${LD_LIBRARY_PATH@Q}} sh -c "hostname b; \$*"
	END
	cat >"$rank" <<-END
		#!/bin/bash
		for name in ${supplied[*]}; do
			[[ -v \$name ]] || missing+=("--unset=\$name")
		done
		exec ${MANA_BUILD@Q}/bin/mana-sim --profile=azure --netdev=$netdev \\
			--fabric=$scratch/fabric --stats=$scratch/rank-\$\$.json -- \\
			env "\${missing[@]}" $exercise "\$@"
	END
	chmod +x "$rsh" "$rank"

	# shellcheck disable=SC2034 # The callers read it.
	if [[ $(mpirun --version) == HYDRA* ]]; then
		mpirun=(mpirun -launcher rsh -launcher-exec "$rsh" -iface "$netdev")
	else
		mpirun=(mpirun --mca plm_rsh_agent "$rsh" --bind-to none --mca mpi_yield_when_idle 1)
	fi
	# shellcheck disable=SC2317 # pair.sh calls it.
	on_device() {
		exec timeout -k 5 "$time_limit" "${@:2}"
	}
}

# ip_bytes: prints all that both hosts have sent each other by IP: UD, TCP and the launcher's own.
ip_bytes() {
	ip -json -statistics link show "$netdev" | jq '.[0].stats64 | .tx.bytes + .rx.bytes'
}
