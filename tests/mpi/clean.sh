# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# Takes away the user's settings for MPI. For scripts that have sourced tests/apps/pair.sh.
unset "${!UCX_@}" "${!FI_@}" "${!OMPI_MCA_@}" "${!PMIX_MCA_@}" "${!MPIR_CVAR_@}" \
	MANA_LIBFABRIC_MAX_MESSAGE
export HOME=${scratch:?}/home
mkdir -p "$HOME/.openmpi"

shipped=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../../tools/mana-env")
mapfile -t supplied < <("$MANA_BUILD/bin/mana-sim" --fabric="$scratch/fabric" -- env |
	grep -oE '^(UCX_|FI_|OMPI_MCA_|PMIX_MCA_|MPIR_CVAR_|MANA_LIBFABRIC_)\w+')
# Goes before a command under mana-sim, so that it starts with no settings, as on a real host.
bare=(env "${supplied[@]/#/--unset=}" --unset=OMPI_MCA_mca_base_env_list)

# log_in: gives this shell what a login gets on a MANA host, if it has the same variables of Open MPI.
log_in() {
	local variables

	mapfile -t variables < <(env | grep ^OMPI_MCA_)
	# shellcheck disable=SC2317 # The login script calls it.
	mana-env() {
		"$MANA_BUILD/bin/mana-sim" --fabric="$scratch/fabric" --profile=azure -- \
			"${bare[@]}" "${variables[@]}" "$MANA_BUILD/bin/mana-env"
	}
	# shellcheck source=tools/mana-env/mana-env.sh
	. "$shipped/mana-env.sh"
}
