# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
cmake_minimum_required(VERSION 3.20)
project(libmana VERSION 0.3.0 LANGUAGES C)

option(MANA_WERROR "Treat compiler warnings as errors" ON)
option(MANA_PROVIDER_ONLY "Build only the provider and the drain library" OFF)
option(BUILD_TESTING "Build the tests, examples and benchmark" ON)
set(MANA_SANITIZE "" CACHE STRING "What to pass to -fsanitize=, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()

include(GNUInstallDirs)
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

set(CMAKE_C_STANDARD 11)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra $<$<BOOL:${MANA_WERROR}>:-Werror>)
if(MANA_SANITIZE)
  add_compile_options(-fsanitize=${MANA_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer -UNDEBUG)
  add_link_options(-fsanitize=${MANA_SANITIZE})
endif()
include_directories(${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR}/include)

include(cmake/Verbs.cmake)
include(cmake/Publish.cmake)

add_subdirectory(libibverbs)
add_subdirectory(libibverbs/drain)
add_subdirectory(providers/mana)
if(MANA_PROVIDER_ONLY)
  return()
endif()

add_subdirectory(util)
add_subdirectory(tools/mana-env)
add_subdirectory(sim/nic)
add_subdirectory(sim/host)
add_subdirectory(sim/pci)
add_subdirectory(tools/mana-check)
add_subdirectory(tools/mana-top)

if(BUILD_TESTING)
  enable_testing()
  include(cmake/Testing.cmake)
  add_subdirectory(examples)
  add_subdirectory(bench)
  add_subdirectory(tests)
endif()
