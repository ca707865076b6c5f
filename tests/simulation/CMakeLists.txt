# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
mana_test_program(simulation
  actions.c clock.c connections.c ending.c events.c main.c memory.c polling.c receives.c
  reference.c request.c room.c sends.c server.c srq_reference.c teardown.c world.c
  LIBS ud_fixture ibverbs-drain)
add_dependencies(simulation mana-wrap mana-sim)
set(seeds 500)
if(MANA_SANITIZE)
  set(seeds 150)
endif()
mana_test(simulation COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run 1 ${seeds})
if(NOT MANA_SANITIZE)
  mana_test(simulation-trap COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run --trap 1001 ${seeds})
endif()
