# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
set(version_script ${CMAKE_CURRENT_SOURCE_DIR}/libibverbs-drain.map)

add_library(ibverbs-drain SHARED blocking.c handle.c marker.c)
target_link_libraries(ibverbs-drain PUBLIC verbs)
target_link_options(ibverbs-drain PRIVATE LINKER:--version-script=${version_script})
set_target_properties(ibverbs-drain PROPERTIES
  SOVERSION 1 VERSION 1.${PROJECT_VERSION} LINK_DEPENDS ${version_script} INSTALL_RPATH "")
install(TARGETS ibverbs-drain)

mana_public_header(drain.h)
mana_man_page(man/ibv_drain_qp.3.md ibv_drain_sq ibv_drain_rq ibv_drain_is_marker)
mana_man_page(man/ibv_drain_begin.3.md
  ibv_drain_end ibv_drain_feed_cq ibv_drain_feed_event ibv_drain_status ibv_drain_wait)

# The paths in the pkg-config file are relative to it, so that the prefix can be chosen late.
file(RELATIVE_PATH pkgconfig_to_prefix ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
string(REGEX REPLACE "/$" "" pkgconfig_to_prefix ${pkgconfig_to_prefix})
file(RELATIVE_PATH prefix_to_libdir ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_LIBDIR})
file(RELATIVE_PATH prefix_to_includedir ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(libibverbs-drain.pc.in libibverbs-drain.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/libibverbs-drain.pc
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
