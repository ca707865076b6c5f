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

# A build for the model, which rings its doorbells by a call. The rest are further definitions.
function(mana_seam_provider target folder)
  mana_provider(${target} ${folder})
  target_compile_definitions(${target} PRIVATE MANA_SEAM ${ARGN})
  target_link_libraries(${target} PRIVATE mana-sim-host)
  set_target_properties(${target} PROPERTIES EXPORT_COMPILE_COMMANDS OFF INSTALL_RPATH $ORIGIN)
endfunction()

if(NOT MANA_PROVIDER_ONLY)
  set(seam_folder ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/mana-sim)
  mana_seam_provider(mana-seam ${seam_folder})
  install(TARGETS mana-seam LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/mana-sim NAMELINK_SKIP)
  install(FILES ${seam_folder}/${plugin} DESTINATION ${CMAKE_INSTALL_LIBDIR}/mana-sim)
  if(BUILD_TESTING)
    mana_seam_provider(mana-wrap ${PROJECT_BINARY_DIR}/tests/wrap MANA_NEAR_WRAP)
  endif()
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
