# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# Installs what MPI needs. For scripts that have sourced scripts/lib.sh.

need_mpi() {
	need_packages openmpi-bin libopenmpi-dev ucx-utils
}

# Before 1.16, UCX can set up RC connections only over UD, which MANA lacks.
system_ucx_will_do() {
	local version

	version=$(ucx_info -v | sed -n '1s/.*[Vv]ersion[:= ]*\([0-9.]*\).*/\1/p')
	printf '%s\n' 1.16 "$version" | sort --version-sort --check=quiet
}

# Prints the prefix of conda-forge's UCX. It brings libibverbs 65, so build against that release.
conda_ucx() {
	conda_env ucx-1.22 ucx=1.22 rdma-core=65
}

# use_ucx PREFIX: puts that UCX under the distribution's Open MPI, for the rest of the script.
use_ucx() {
	export LD_LIBRARY_PATH=$1/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} PATH=$1/bin:$PATH
}
