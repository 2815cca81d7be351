cmake_minimum_required(VERSION 3.16)
project(gputally VERSION 0.1.0 LANGUAGES C)

option(GPUTALLY_TESTS "Build the tests and the fake driver" OFF)
option(GPUTALLY_WERROR "Treat warnings as errors" OFF)
option(GPUTALLY_FUZZ "With the tests and clang, build libFuzzer programs" OFF)
set(GPUTALLY_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined or thread")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_INSTALL_LIBDIR lib CACHE STRING "")
include(GNUInstallDirs)

add_compile_definitions(_GNU_SOURCE GPUTALLY_VERSION="${PROJECT_VERSION}" GUEST_LIBRARY="libgputally-guest.so")
add_compile_options(-Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla
  -Wno-missing-field-initializers $<$<C_COMPILER_ID:GNU>:-Wno-format-truncation>
  $<$<BOOL:${GPUTALLY_WERROR}>:-Werror>)
if(GPUTALLY_SANITIZE)
  add_compile_options(-fsanitize=${GPUTALLY_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${GPUTALLY_SANITIZE})
endif()
if(GPUTALLY_FUZZ)
  if(NOT CMAKE_C_COMPILER_ID MATCHES Clang OR NOT GPUTALLY_TESTS)
    message(FATAL_ERROR "GPUTALLY_FUZZ needs CC=clang and GPUTALLY_TESTS")
  endif()
  add_compile_options(-fsanitize=fuzzer-no-link)
  add_link_options(-fsanitize=fuzzer-no-link)
endif()
include_directories(src include)

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(CORE REQUIRED IMPORTED_TARGET sqlite3>=3.31 libzstd>=1.4 libutf8proc)
find_library(IBERTY_LIBRARY iberty)
if(NOT IBERTY_LIBRARY)
  message(FATAL_ERROR "libiberty is missing: install libiberty-dev or binutils-devel")
endif()

function(sources_of variable)
  list(TRANSFORM ARGN REPLACE ".+" "src/\\0/*.c")
  file(GLOB found CONFIGURE_DEPENDS ${ARGN})
  set(${variable} ${found} PARENT_SCOPE)
endfunction()

sources_of(core_sources base ring model device host trace store import analysis record view figure)
add_library(core STATIC ${core_sources})
target_compile_options(core PRIVATE -ffunction-sections -fdata-sections)
target_link_libraries(core PUBLIC PkgConfig::CORE ${IBERTY_LIBRARY} Threads::Threads ${CMAKE_DL_LIBS} m)

find_file(GPUTALLY_FONT DejaVuSans.ttf PATHS /usr/share/fonts ENV CONDA_PREFIX
  PATH_SUFFIXES truetype/dejavu dejavu dejavu-sans-fonts TTF fonts DOC "The font that is built in for figures")
if(GPUTALLY_FONT)
  set_source_files_properties(src/figure/cairo.c PROPERTIES COMPILE_DEFINITIONS FONT_FILE="${GPUTALLY_FONT}")
endif()

include(packaging/library.cmake)

sources_of(guest_sources inject ring)
add_library(gputally-guest MODULE ${guest_sources})
target_link_libraries(gputally-guest PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
# The driver may unload it, while its thread and its exit handler live on.
target_link_options(gputally-guest PRIVATE -Wl,-z,nodelete)

pkg_check_modules(FRONT REQUIRED IMPORTED_TARGET ncursesw libevent_core>=2.1 libevent_extra>=2.1)
sources_of(cli_sources cli export tui serve)
add_executable(gputally ${cli_sources})
target_link_libraries(gputally PRIVATE core PkgConfig::FRONT)
add_dependencies(gputally gputally-guest)

add_custom_command(TARGET gputally POST_BUILD COMMAND ${CMAKE_COMMAND} -E create_symlink gputally nvprof)

add_executable(monitor-example examples/monitor.c)
target_link_libraries(monitor-example PRIVATE gputally-shared)

if(NOT SKBUILD)
  install(TARGETS gputally)
  install(TARGETS gputally-guest DESTINATION lib/gputally)
  install(FILES LICENSE packaging/NOTICE TYPE DOC)
endif()

if(GPUTALLY_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
