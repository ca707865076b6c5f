# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
find_library(RDMACM_LIBRARY rdmacm HINTS ${VERBS_LIBRARY_DIR} REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(mana-check ${sources})
target_compile_definitions(mana-check PRIVATE VERSION="${PROJECT_VERSION}")
# Not linked with the provider: it reports on whichever one libibverbs chooses.
target_link_libraries(mana-check PRIVATE
  json_writer provider_support ibverbs-drain ${RDMACM_LIBRARY} verbs ${CMAKE_DL_LIBS})
install(TARGETS mana-check)
mana_man_page(mana-check.1.md)
