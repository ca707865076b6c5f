# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=sh
# For /etc/profile.d: gives each login the settings with which MPI uses MANA. See mana-env(1).
eval "$(mana-env)"
