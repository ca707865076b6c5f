# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# What scripts/vm builds for its guest.
add_custom_target(guest)
