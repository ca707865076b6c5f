# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# What an installed libmana has to do, however it was installed.
# shellcheck source=tests/apps/programs.sh
. "$(dirname "${BASH_SOURCE[0]}")/../apps/programs.sh"

# linked_provider: prints the file that a program linked with -lmana gets.
linked_provider() {
	realpath "$(ldconfig -p | awk '$1 == "libmana.so.1" && !seen++ { print $NF }')"
}

# expect_under FOLDER FILE
expect_under() {
	[[ $2 == "$1"/* ]] || fail "expected a file in $1, not '$2'"
}

# expect_perftest FOLDER: the provider in that folder is chosen, and carries perftest's traffic.
expect_perftest() {
	expect_under "$1" "$(provider_in_use)"
	app_perftest ib_send_bw -s 4096
	# Inline data is one of the things that only our provider has.
	app_perftest ib_write_lat -I 64
}

# expect_development_files: a program builds with what pkg-config says, and runs.
expect_development_files() {
	local examples=${BASH_SOURCE[0]%/*}/../../examples flags

	read -ra flags <<<"$(pkg-config --cflags --libs libmana libibverbs-drain)"
	cat >"$scratch/ours.c" <<-END
		#include <infiniband/manadv.h>
		const char *(*only_in_our_libmana)(uint32_t) = manadv_vendor_err_str;
	END
	cc -o "$scratch/teardown" "$examples"/{teardown,loopback}.c "$scratch/ours.c" "${flags[@]}"
	run_alone ' 0 buffers lost' "$scratch/teardown"
}

# expect_manuals: each tool runs, and has its page.
expect_manuals() {
	local tool

	for tool in mana-{check,env,sim,top}; do
		"$MANA_BUILD/bin/$tool" --help >/dev/null || fail "$tool does not run"
		compgen -G "$MANA_BUILD/share/man/man1/$tool.1*" >/dev/null || fail "$tool has no page"
	done
}

# expect_login_until COMMAND...: a login has MPI's settings where there is an adapter, until that runs.
expect_login_until() {
	# shellcheck disable=SC2016 # For the login shell.
	local login=(env -u UCX_TLS sh -lc 'echo "UCX_TLS is ${UCX_TLS-unset}"')

	[[ $("${login[@]}") == 'UCX_TLS is unset' ]] || fail "a login has settings without an adapter"
	min_messages=0 run_alone '^UCX_TLS is rc,sm,self$' "${login[@]}"
	"$@"
	min_messages=0 run_alone '^UCX_TLS is unset$' "${login[@]}"
}

# system_state: prints all that installing changes, for comparing before and after.
system_state() {
	find /usr /etc \( -type l -printf '%p %l\n' \) -o -print | sort
	grep -r . /etc/libibverbs.d | sort
	dpkg-divert --list | sort
	ldconfig -p
}

# expect_takeover FOLDER: with the choice left to the system, every program gets that provider.
expect_takeover() {
	sim_options=(--provider=system)
	expect_perftest "$1"
	expect_under "$1" "$(linked_provider)"
	sim_options=(--doorbell=trap)
	expect_under "$1" "$(provider_in_use)"
	sim_options=()
	expect_perftest "${1%/*}/mana-sim"
}

# expect_no_trace FILE: the system is as it was when system_state wrote that file.
expect_no_trace() {
	system_state | diff "$1" - || fail "removal left a trace"
}
