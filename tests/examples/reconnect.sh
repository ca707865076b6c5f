# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# For the model and for the VM, after tests/apps/pair.sh.
# shellcheck disable=SC2154 # pair.sh sets the variables.

# stream_survives: the example, which checks its own data, resumes in the middle of its stream.
stream_survives() {
	start_side server "$MANA_BUILD/bin/example-reconnect" "$port"
	until listening; do
		kill -0 "$server_pid" || fail "the server ended without listening"
		sleep 0.02
	done
	start_side client "$MANA_BUILD/bin/example-reconnect" "$port" "$ip"
	finish_side client
	stop_server
	expect '^connected, at message [1-9]'
	expect '^2000 messages received, each once and in order$'
	min_bytes=$((1900 * 256)) check_device
	new_port
}
