# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
mana_test_program(simulation actions.c main.c posting.c reference.c world.c LIBS test_support)
set_target_properties(simulation PROPERTIES ENABLE_EXPORTS ON)
add_dependencies(simulation mana-wrap mana-sim)
set(seeds 1000)
if(MANA_SANITIZE)
  set(seeds 200)
endif()
mana_test(simulation COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run 1 ${seeds})
