# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
add_library(ud_fixture STATIC fixture.c ../verbs/main.c)
target_link_libraries(ud_fixture PUBLIC test_support)

mana_test_program(ud-test errors.c life.c notices.c peers.c polling.c srq.c strangers.c transfer.c
                  wakeup.c LIBS ud_fixture ibverbs-drain)
target_compile_options(ud-test PRIVATE -O0)

mana_sim_test(ud PROGRAM ud-test ARGS -notices -peers)
mana_sim_test(ud-notices PROGRAM ud-test ARGS notices)
mana_sim_test(ud-peers PROGRAM ud-test ARGS peers)
mana_sim_test(ud-azure PROGRAM ud-test ARGS -notices -peers SIM --profile=azure --doorbell=trap
              --ports=2 --link-down=1 ENV MANA_TEST_API=extended)

# With trapped doorbells an empty poll does not yield to the model.
mana_test_program(ud-pinned pinned.c LIBS ud_fixture)
mana_sim_test(ud-pinned PROGRAM ud-pinned SIM --doorbell=trap TIMEOUT 60)

mana_test_program(ud-neighbours neighbours.c LIBS ud_fixture)
mana_test_program(ud-gids gids.c LIBS ud_fixture ${CMAKE_DL_LIBS})
set_target_properties(ud-gids PROPERTIES ENABLE_EXPORTS ON)
mana_test(ud-on-a-network TIER apps COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/on-a-network)

# The parser by itself, for its fuzz target. Compiling that in every build keeps it from rotting.
add_library(ud_header STATIC ${PROJECT_SOURCE_DIR}/providers/mana/soft/ud/header.c)
target_include_directories(ud_header PUBLIC ${PROJECT_SOURCE_DIR}/providers/mana)
add_library(ud_fuzzer OBJECT fuzz_header.c)
target_link_libraries(ud_fuzzer PRIVATE ud_header)
