# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
add_library(mana_nic STATIC
  cq.c doorbell.c eth.c faults.c frame.c inject.c memory.c mmq.c nic.c offload.c packet.c qp.c
  requester.c responder.c retire.c stats.c ud.c wqe.c)
# The model is linked into a preloaded library, whose names must not reach the program.
set_target_properties(mana_nic PROPERTIES C_VISIBILITY_PRESET hidden)
