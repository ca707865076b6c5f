# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# What the model's programs and mana-check share. The libraries use none of it.
add_library(json_writer STATIC json.c)
