# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# For scripts that run MPI jobs on hosts of their own, where none of the user's settings apply.
# shellcheck source=tests/hosts/hosts.sh
. "$(dirname "${BASH_SOURCE[0]}")/../hosts/hosts.sh"
# shellcheck source=tests/apps/programs.sh
. "$(dirname "${BASH_SOURCE[0]}")/../apps/programs.sh"

unset "${!UCX_@}" "${!OMPI_MCA_@}"
export HOME=$scratch/home
mkdir "$HOME"

# shellcheck disable=SC2034 # The callers read them.
{
	shipped=$MANA_BUILD/share/libmana
	# Goes before a command under mana-sim, to take away the ucx.conf that it supplies.
	no_conf=(env -u UCX_CONFIG_DIR)
}
