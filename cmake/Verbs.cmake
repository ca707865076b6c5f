# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Finds libibverbs, and leaves:
#   verbs               the target to link
#   VERBS_RELEASE       its rdma-core release, such as 44
#   VERBS_PRIVATE_ABI   the N of lib<provider>-rdmav<N>.so
#   VERBS_LIBRARY_DIR   where it is

# Only the version is taken from the .pc file, which otherwise insists on libnl's.
find_library(VERBS_LIBRARY ibverbs REQUIRED)
find_path(VERBS_INCLUDE_DIR infiniband/verbs.h REQUIRED)
get_filename_component(VERBS_LIBRARY_DIR ${VERBS_LIBRARY} DIRECTORY)

if(NOT VERBS_RELEASE)
  file(STRINGS ${VERBS_LIBRARY_DIR}/pkgconfig/libibverbs.pc version REGEX "^Version:")
  string(REGEX REPLACE "^Version: *[0-9]+\\.[0-9]+\\.([0-9]+).*" "\\1" VERBS_RELEASE "${version}")
endif()
if(NOT VERBS_PRIVATE_ABI)
  file(STRINGS ${VERBS_LIBRARY} symbol REGEX "^verbs_register_driver_[0-9]+$" LIMIT_COUNT 1)
  string(REGEX MATCH "[0-9]+$" VERBS_PRIVATE_ABI "${symbol}")
endif()
message(STATUS "libibverbs: rdma-core ${VERBS_RELEASE}, private ABI ${VERBS_PRIVATE_ABI}")

add_library(verbs INTERFACE)
target_include_directories(verbs SYSTEM INTERFACE ${VERBS_INCLUDE_DIR})
target_link_libraries(verbs INTERFACE ${VERBS_LIBRARY} Threads::Threads)

# An installed program finds our libraries beside it, and a libibverbs outside the system's paths.
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set(CMAKE_INSTALL_RPATH "$ORIGIN/${bin_to_lib}")
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
