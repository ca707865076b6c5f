# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# Installs what MPI needs. For scripts that have sourced scripts/lib.sh.

need_mpi() {
	need_packages openmpi-bin libopenmpi-dev ucx-utils
}

# Prints the prefix of conda-forge's UCX. It brings libibverbs 65, so build against that release.
conda_ucx() {
	conda_env ucx-1.22 ucx=1.22 rdma-core=65
}

# Likewise for its MPICH, which is built on that UCX.
conda_mpich() {
	conda_env mpich-5 mpich=5 ucx=1.22 rdma-core=65
}

# And its Open MPI.
conda_open_mpi() {
	conda_env openmpi-5 openmpi=5 ucx=1.22 rdma-core=65
}

# use_ucx PREFIX: puts that UCX under the distribution's Open MPI, for the rest of the script.
use_ucx() {
	export LD_LIBRARY_PATH=$1/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} PATH=$1/bin:$PATH
}
