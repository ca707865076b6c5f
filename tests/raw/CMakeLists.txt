# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
set(our_library ${PROJECT_BINARY_DIR}/lib/libmana.so.1)
set(their_library ${VERBS_LIBRARY_DIR}/libmana.so.1)
set(their_header ${VERBS_INCLUDE_DIR}/infiniband/manadv.h)

# raw_program(NAME HEADER RELEASE LIBRARY SOURCE...): built against one project's manadv.
function(raw_program name header release library)
  mana_test_program(${name} port.c layout.c ${ARGN} LIBS test_support ${library} ${CMAKE_DL_LIBS})
  target_compile_definitions(${name} PRIVATE "MANADV_HEADER=\"${header}\"" MANADV_RELEASE=${release})
endfunction()

raw_program(raw-manadv infiniband/manadv.h 65 mana manadv.c refusals.c)
raw_program(raw-dpdk infiniband/manadv.h 65 mana dpdk.c)
foreach(kernel 6.12 7.3)
  mana_sim_test(raw/manadv-${kernel} PROGRAM raw-manadv SIM --kernel=${kernel} --doorbell=trap)
  mana_sim_test(raw/dpdk-${kernel} PROGRAM raw-dpdk SIM --kernel=${kernel} --doorbell=trap
    ENV MANA_TEST_LIBRARY=${our_library})
endforeach()

mana_test_program(raw-list list.c LIBS verbs ${CMAKE_DL_LIBS})
add_library(raw-driver MODULE driver.c)
target_link_libraries(raw-driver PRIVATE mana)
mana_test(raw/listing COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/listing
  $<TARGET_FILE:raw-list> $<TARGET_FILE:raw-driver>)

# A program built for rdma-core's libmana, and ours, each run on the other's library too.
if(NOT EXISTS ${their_library} OR NOT EXISTS ${their_header})
  return()
endif()
raw_program(raw-dpdk-theirs ${their_header} ${VERBS_RELEASE} ${their_library} dpdk.c)
mana_sim_test(raw/their-build-on-our-library PROGRAM raw-dpdk-theirs SIM --doorbell=trap
  ENV MANA_TEST_LIBRARY=${our_library})
mana_sim_test(raw/our-build-on-their-library PROGRAM raw-dpdk SIM --doorbell=trap --provider=system
  ENV MANA_TEST_LIBRARY=${their_library} LD_LIBRARY_PATH=${VERBS_LIBRARY_DIR})
