# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# What the scripts and the test tiers share: installing, building and running CTest.
set -euo pipefail

top=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# Downloads and system roots, which outlive a checkout.
cache=$(realpath -ms "${MANA_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/libmana}")

build_packages=(gcc libc6-dev cmake ninja-build pkg-config pandoc libibverbs-dev libnl-route-3-dev
	librdmacm-dev libcmocka-dev jq)

say() {
	printf '%s\n' "$*" >&2
}

die() {
	say "${0##*/}: $*"
	exit 1
}

# skip REASON: ends a tier that cannot run on this machine.
skip() {
	say "${0##*/}: skipped: $*"
	exit 77
}

as_root() {
	if ((EUID == 0)); then
		"$@"
	else
		command -v sudo >/dev/null || die "there is no sudo; run this as root: $*"
		sudo "$@"
	fi
}

# need_packages NAME...: installs those Debian packages that are missing; elsewhere, lists them.
need_packages() {
	local name missing=()
	local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=600)

	if ! command -v apt-get >/dev/null; then
		say "This is not Debian. Make sure that you have what it calls: $*"
		return
	fi
	for name; do
		dpkg-query -W -f '${db:Status-Status}\n' "$name" 2>/dev/null | grep -qx installed ||
			missing+=("$name")
	done
	((${#missing[@]})) || return 0
	say "Installing ${missing[*]}"
	as_root "${apt[@]}" update >&2 || say "Could not refresh the package lists; trying the old ones."
	as_root "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >/dev/null
}

# configure DIR [CMAKE OPTION...]
configure() {
	need_packages "${build_packages[@]}"
	cmake -S "$top" -B "$1" -G Ninja --log-level=WARNING "${@:2}" >/dev/null
}

# build_targets DIR TARGET...
build_targets() {
	local log

	say "Building in $1"
	log=$(cmake --build "$1" -j "$(nproc)" --target "${@:2}" 2>&1) ||
		die "the build failed:"$'\n'"$log"
}

# build DIR [CMAKE OPTION...]
build() {
	configure "$@"
	build_targets "$1" all
}

# run_ctest DIR TIER [CTEST OPTION...]: runs that tier's tests. Status 77 says that some skipped.
run_ctest() {
	local log=$1/ctest-$2.log

	ctest --test-dir "$1" -L "^$2\$" -j "$(nproc)" --output-on-failure --no-tests=error \
		"${@:3}" | tee "$log" || return
	! grep -q '(Skipped)$' "$log" || return 77
}

# steady_addresses ARG...: starts this script again without address randomisation, where it may.
# Sanitizers can fail at start under the 32 random bits of some kernels.
steady_addresses() {
	if [[ -z ${MANA_STEADY:-} ]] && setarch -R true 2>/dev/null; then
		MANA_STEADY=1 exec setarch -R "$0" "$@"
	fi
}

# conda_env NAME PACKAGE...: prints the prefix of an environment with those conda-forge packages.
conda_env() {
	local prefix=$cache/conda/$1

	if [[ $(cat "$prefix/.packages" 2>/dev/null) != "${*:2}" ]]; then
		command -v micromamba >/dev/null || skip "needs micromamba, to install ${*:2}"
		say "Installing ${*:2} from conda-forge"
		rm -rf "$prefix"
		micromamba create -q -y -p "$prefix" -c conda-forge "${@:2}" >&2 || exit
		echo "${*:2}" >"$prefix/.packages"
	fi
	echo "$prefix"
}

# build_65: builds in build/rdma-core-65 against conda-forge's rdma-core 65, whose own libmana is
# our witness and peer. Sets $prefix_65 and $build_65.
build_65() {
	prefix_65=$(conda_env rdma-core-65 rdma-core=65)
	build_65=$top/build/rdma-core-65
	build "$build_65" -DCMAKE_PREFIX_PATH="$prefix_65"
}
