# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
foreach(suite pages terminal everyone)
  mana_test_program(top-${suite} ${suite}.c forged.c shell.c LIBS test_support util)
  add_dependencies(top-${suite} mana-top)
endforeach()
mana_test(top-pages COMMAND $<TARGET_FILE:top-pages>)
mana_test(top-terminal COMMAND $<TARGET_FILE:top-terminal>)
mana_test(top-everyone TIER apps
  COMMAND unshare --map-root-user --pid --kill-child --mount-proc $<TARGET_FILE:top-everyone>)

foreach(suite provider symptoms)
  mana_test_program(top-${suite} ${suite}.c shell.c ../verbs/forked.c LIBS ud_fixture)
  target_compile_definitions(top-${suite} PRIVATE TESTS="${PROJECT_SOURCE_DIR}/tests")
  add_dependencies(top-${suite} mana-top mana-check)
  mana_sim_test(top-${suite} PROGRAM top-${suite} SIM --kernel=7.3)
endforeach()
set_target_properties(top-provider PROPERTIES ENABLE_EXPORTS ON)
