# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
mana_test_program(simulation
  actions.c ending.c events.c main.c polling.c posting.c reference.c room.c srq_reference.c
  world.c
  LIBS test_support ibverbs-drain)
add_dependencies(simulation mana-wrap mana-sim)
set(seeds 1000)
if(MANA_SANITIZE)
  set(seeds 200)
endif()
mana_test(simulation COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run 1 ${seeds})
if(NOT MANA_SANITIZE)
  mana_test(simulation-trap COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run --trap 1001 ${seeds})
endif()
