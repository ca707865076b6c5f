# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
mana_test_program(worked-examples worked_examples.c LIBS idle_adapter)
mana_sim_test(witness/worked-examples PROGRAM worked-examples SIM --doorbell=trap
  ARGS ${PROJECT_BINARY_DIR}/lib)

mana_test_program(extended-wqes extended_wqes.c ../verbs/main.c LIBS test_support)
target_compile_definitions(extended-wqes PRIVATE
  VECTORS="${CMAKE_CURRENT_SOURCE_DIR}/extended-wqes.txt")
foreach(api classic extended)
  mana_sim_test(witness/extended-wqes-${api}-api PROGRAM extended-wqes
    SIM --doorbell=trap ENV MANA_TEST_API=${api})
endforeach()

mana_test_program(witness-stream stream.c LIBS idle_adapter)

# The rest need the provider that comes with this libibverbs to be a witness worth having.
if(VERBS_RELEASE LESS 65)
  return()
endif()
mana_sim_test(witness/worked-examples-upstream TIER witness PROGRAM worked-examples
  SIM --provider=system ARGS ${VERBS_LIBRARY_DIR} legacy_*)
mana_test(witness/same-wqes TIER witness
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/same-wqes ${VERBS_LIBRARY_DIR} 1 200)
foreach(role alone server client)
  mana_test(witness/perftest-upstream-${role} TIER witness SERIAL
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/perftest ${role})
endforeach()
