# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# What scripts/vm builds for its guest.
set(mpi_source ${PROJECT_SOURCE_DIR}/tests/mpi/exercise.c)
set(mpi_program ${PROJECT_BINARY_DIR}/bin/mpi-exercise)
add_custom_command(OUTPUT ${mpi_program} DEPENDS ${mpi_source}
  COMMAND mpicc -O3 -o ${mpi_program} ${mpi_source})

add_executable(uverbs-survey EXCLUDE_FROM_ALL survey.c)
target_link_libraries(uverbs-survey PRIVATE verbs)

mana_test_program(user-qp EXCLUDE_FROM_ALL kernel/user_qp.c LIBS test_support)

add_custom_target(guest DEPENDS ${mpi_program})
add_dependencies(guest user-qp mana mana-check mana-sim uverbs-survey verbs-test drain-device example-teardown
                 example-reconnect cm-teardown port-events)
