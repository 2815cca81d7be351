# The fakes, the benchmarks and the tests of the command, on Linux.

# Each fake lies in a folder of its own, so that a test composes a machine with LD_LIBRARY_PATH.
function(add_fake target folder file)
  add_library(${target} SHARED ${ARGN} fake/world.c)
  target_link_libraries(${target} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
  set_target_properties(${target} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/fake/${folder}
    PREFIX "" OUTPUT_NAME ${file} SUFFIX "")
endfunction()

add_fake(fake-nvml nvml libnvidia-ml.so.1 fake/nvml.c)
add_fake(fake-old-nvml old-nvml libnvidia-ml.so.1 fake/nvml.c)
target_compile_definitions(fake-old-nvml PRIVATE OLD_DRIVER)
add_fake(fake-cuda cuda libcuda.so.1 fake/cuda.c)
add_fake(fake-cupti cupti libcupti.so.13 fake/cupti.c)
add_fake(fake-old-cupti old-cupti libcupti.so.11.8 fake/cupti.c)
target_compile_definitions(fake-old-cupti PRIVATE OLD_CUPTI)
target_link_libraries(fake-cupti PRIVATE fake-cuda)
target_link_libraries(fake-old-cupti PRIVATE fake-cuda)

add_executable(fake-program fake/program.c fake/world.c)
target_link_libraries(fake-program PRIVATE fake-cuda Threads::Threads ${CMAKE_DL_LIBS})
add_executable(filtered fake/filtered.c)
set_target_properties(fake-program filtered PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/fake)

find_package(OpenCL QUIET)
if(OpenCL_FOUND)
  add_executable(opencl-program opencl/program.c)
  target_link_libraries(opencl-program PRIVATE OpenCL::OpenCL Threads::Threads)
  set_target_properties(opencl-program PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/fake)
endif()

file(GLOB walker_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/guest/linux/python/*.c)
list(FILTER walker_sources EXCLUDE REGEX "/sampler\\.c$")
add_library(python-probe MODULE python/probe.c ${walker_sources})
target_link_libraries(python-probe PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(python-probe PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/fake PREFIX "" OUTPUT_NAME probe)

target_sources(test_solo PRIVATE ${PROJECT_SOURCE_DIR}/src/guest/linux/cuda/waking/solo.c)
target_link_options(test_out_of_memory PRIVATE LINKER:--wrap=malloc,--wrap=calloc,--wrap=reallocarray)

set(metrics_sources counters.c exposition.c families.c)
list(TRANSFORM metrics_sources PREPEND ${PROJECT_SOURCE_DIR}/src/serve/)
add_executable(write-damaged unit/write_damaged.c ${metrics_sources})
target_link_libraries(write-damaged PRIVATE core PkgConfig::CMOCKA)

# Without libFuzzer they are still compiled, so that they keep up with the code and the linter sees them.
file(GLOB fuzzers CONFIGURE_DEPENDS fuzz/fuzz_*.c)
foreach(source ${fuzzers})
  get_filename_component(name ${source} NAME_WE)
  if(GPUTALLY_FUZZ)
    add_executable(${name} ${source})
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(${name} OBJECT ${source})
  endif()
  target_compile_options(${name} PRIVATE -Wno-missing-prototypes)
  target_link_libraries(${name} PRIVATE core)
endforeach()

file(GLOB benchmarks CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/bench/*.c)
foreach(source ${benchmarks})
  get_filename_component(name ${source} NAME_WE)
  if(name STREQUAL bare_cupti)
    add_library(bare-cupti MODULE ${source})
    target_link_libraries(bare-cupti PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
    set_target_properties(bare-cupti PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR})
  else()
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE core)
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bench)
  endif()
endforeach()
target_sources(simulate_week PRIVATE ${PROJECT_SOURCE_DIR}/src/tui/loader.c ${PROJECT_SOURCE_DIR}/src/tui/frame_log.c)

file(GLOB command_tests CONFIGURE_DEPENDS cli/test_*.py)
foreach(source ${command_tests})
  get_filename_component(name ${source} NAME_WE)
  add_test(NAME cli/${name} COMMAND Python3::Interpreter -B -m unittest -v ${name}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/cli)
  set_tests_properties(cli/${name} PROPERTIES TIMEOUT ${test_timeout_s} ENVIRONMENT "GPUTALLY_BUILD=${CMAKE_BINARY_DIR};CC=${CMAKE_C_COMPILER};GPUTALLY_SANITIZE=${GPUTALLY_SANITIZE}")
endforeach()

# The longest start first, so that none runs on alone at the end.
set_tests_properties(cli/test_energy cli/test_serve cli/test_history cli/test_survival PROPERTIES COST 100)

# Its calibration places pauses by the clock, and is the noisier the busier the machine is.
set_tests_properties(cli/test_calibration PROPERTIES RUN_SERIAL ON)

# `make check` runs the unit tests that are not slow, and these.
set_tests_properties(cli/test_binaries cli/test_findings cli/test_format cli/test_import cli/test_ranges cli/test_views
  PROPERTIES LABELS quick)
