# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# What any out-of-tree provider needs: the private ABI, the command transport, events, safety
# across fork() and a log.

option(MANA_UNKNOWN_VERBS "Build for a libibverbs whose private ABI is not known to fit" OFF)

# rdma-core's releases, as FIRST:LAST:PRIVATE_ABI. The probe at load sees slots move, but it cannot
# see a signature change, so a release has to be read before it goes here.
foreach(row 39:56:34 57:58:57 59:63:59 64:64:64 65:65:65)
  string(REPLACE ":" ";" row ${row})
  list(POP_FRONT row first last abi)
  if(VERBS_RELEASE GREATER_EQUAL first AND VERBS_RELEASE LESS_EQUAL last
     AND VERBS_PRIVATE_ABI EQUAL abi)
    set(known ON)
  endif()
endforeach()
if(NOT known AND NOT MANA_UNKNOWN_VERBS)
  message(FATAL_ERROR "rdma-core ${VERBS_RELEASE} with private ABI ${VERBS_PRIVATE_ABI} is not "
                      "one of the known releases, 39 to 65. -DMANA_UNKNOWN_VERBS=ON tries anyway.")
endif()

add_library(provider_support STATIC cmd.c event_stream.c inherited.c log.c probe.c provider_abi.c)
target_compile_definitions(provider_support PRIVATE
  VERBS_RELEASE=${VERBS_RELEASE} VERBS_PRIVATE_ABI=${VERBS_PRIVATE_ABI})
target_link_libraries(provider_support PUBLIC verbs ${CMAKE_DL_LIBS})
set_target_properties(provider_support PROPERTIES C_VISIBILITY_PRESET hidden)
