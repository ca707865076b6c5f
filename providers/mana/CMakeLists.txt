# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

set(MANA_PROVIDER_LIBDIR ${CMAKE_INSTALL_LIBDIR} CACHE STRING
    "Where libmana.so.1 goes; a package keeps it apart from the distribution's")

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
set(plugin libmana-rdmav${VERBS_PRIVATE_ABI}.so)

# One file is both the library and the plug-in, so that manadv_*() and the verbs share its objects.
function(mana_provider target folder)
  add_library(${target} SHARED ${sources})
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(${target} PRIVATE provider_support PUBLIC verbs)
  # Rings are read and written as several types. libibverbs cannot unregister a provider.
  # Packing words into vectors costs the datapath more than the stores that it saves.
  target_compile_options(${target} PRIVATE -fno-strict-aliasing -fno-plt -fno-tree-slp-vectorize)
  target_link_options(${target} PRIVATE
    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/libmana.map LINKER:-z,nodelete)
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME mana SOVERSION 1 C_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY ${folder}
    LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/libmana.map INSTALL_RPATH "")
  file(MAKE_DIRECTORY ${folder})
  file(CREATE_LINK libmana.so.1 ${folder}/${plugin} SYMBOLIC)
endfunction()

mana_provider(mana ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
if(BUILD_TESTING AND NOT MANA_PROVIDER_ONLY)
  mana_provider(mana-wrap ${PROJECT_BINARY_DIR}/tests/wrap)
  target_compile_definitions(mana-wrap PRIVATE MANA_NEAR_WRAP)
  set_target_properties(mana-wrap PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
endif()

cmake_path(ABSOLUTE_PATH MANA_PROVIDER_LIBDIR BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX}
           OUTPUT_VARIABLE provider_dir)
file(RELATIVE_PATH pc_to_prefix ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
file(RELATIVE_PATH provider_from_prefix ${CMAKE_INSTALL_PREFIX} ${provider_dir})
file(RELATIVE_PATH include_from_prefix ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(libmana.pc.in libmana.pc @ONLY)

install(TARGETS mana LIBRARY DESTINATION ${MANA_PROVIDER_LIBDIR})
install(FILES ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${plugin} DESTINATION ${MANA_PROVIDER_LIBDIR})
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/libmana.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
mana_public_header(manadv.h)

mana_man_page(man/libmana.7.md)
mana_man_page(man/manadv.7.md)
mana_man_page(man/manadv_alloc_pd.3.md)
mana_man_page(man/manadv_init_obj.3.md)
mana_man_page(man/manadv_query_context.3.md manadv_qp_wqe_format manadv_vendor_err_str)
mana_man_page(man/manadv_set_context_attr.3.md)
