# Builds and tests a copy of project/. CMakeLists.txt sets the variables that this script reads.
# A failure leaves its folder behind to be looked at.
cmake_minimum_required(VERSION 3.22)

# Runs a command that must succeed, and sets `output` to what it printed.
function(run)
  execute_process(COMMAND ${ARGN} RESULT_VARIABLE status OUTPUT_VARIABLE text ERROR_VARIABLE text
                  OUTPUT_STRIP_TRAILING_WHITESPACE)
  if(NOT status EQUAL 0)
    list(JOIN ARGN " " command)
    message(FATAL_ERROR "`${command}` failed:\n${text}")
  endif()
  set(output "${text}" PARENT_SCOPE)
endfunction()

run(mktemp -d -t "warpdiff consumer.XXXXXX")
set(root "${output}")
set(project "${root}/project")
set(build "${root}/build")
file(COPY "${CMAKE_CURRENT_LIST_DIR}/project" DESTINATION "${root}")

if(route STREQUAL "installed")
  run(${CMAKE_CPACK_COMMAND} --config "${warpdiff_build}/CPackConfig.cmake" -C "${config}" -G TGZ
      -B "${root}/packed")
  file(GLOB archive "${root}/packed/*.tar.gz")
  file(ARCHIVE_EXTRACT INPUT "${archive}" DESTINATION "${root}/unpacked")
  file(GLOB prefix "${root}/unpacked/*")
  file(RENAME "${prefix}" "${root}/moved")
  file(REMOVE_RECURSE "${root}/packed")
  set(options "-DCMAKE_PREFIX_PATH=${root}/moved" -DCMAKE_BUILD_TYPE=Release
              -DWITH_CUDA_LANGUAGE=ON "-DCMAKE_CUDA_COMPILER=${nvcc}")
  set(test_count 3)
  foreach(private IN ITEMS TBB Boost fmt nlohmann_json PkgConfig)
    list(APPEND options -DCMAKE_DISABLE_FIND_PACKAGE_${private}=ON)
  endforeach()
else()
  set(test_count 2)
  run(git -C "${warpdiff_source}" rev-parse HEAD)
  cmake_path(GET nvcc PARENT_PATH toolkit_bin)
  set(options "-DWARPDIFF_URL=file://${warpdiff_source}" -DWARPDIFF_COMMIT=${output}
              "-DCUDAToolkit_ROOT=${toolkit_bin}/..")
endif()

cmake_host_system_information(RESULT cores QUERY NUMBER_OF_LOGICAL_CORES)
set(build_all ${CMAKE_COMMAND} --build "${build}" --parallel ${cores})
run(${CMAKE_COMMAND} -S "${project}" -B "${build}" -G "${generator}" "-DCMAKE_CXX_COMPILER=${cxx}"
    ${options})
set(ENV{ASAN_OPTIONS} detect_leaks=0)
run(${build_all})

# The project has no recordings, so all that it can be held to is a live GPU.
if(NOT "$ENV{WARPDIFF_GPU}" STREQUAL "require")
  unset(ENV{WARPDIFF_GPU})
endif()
run(${CMAKE_CTEST_COMMAND} --test-dir "${build}" --output-on-failure)
if(NOT output MATCHES "0 tests failed out of ${test_count}")
  message(FATAL_ERROR "The project's tests are not what CTest ran:\n${output}")
endif()

run(${build_all})
if(output MATCHES "Building")
  message(FATAL_ERROR "With nothing changed, something was built again:\n${output}")
endif()

foreach(header IN ITEMS only_nvcc.hpp only_emulator.hpp)
  file(TOUCH "${project}/options/library/${header}")
  run(${build_all})
  if(NOT output MATCHES "Building options.cu" OR output MATCHES "Building reverse.cu")
    message(FATAL_ERROR "A change to ${header} must rebuild options.cu alone:\n${output}")
  endif()
endforeach()

# That build of warpdiff has sanitizers, so it also serves to run the unit tests under them.
if(route STREQUAL "fetched")
  run(${CMAKE_COMMAND} "${build}" -DWARPDIFF_BUILD_TESTS=ON)
  run(${build_all} --target sanitized_tests)
  # At their full sizes, which the ordinary build runs, these would take minutes here.
  set(ENV{WARPDIFF_TEST_PROGRAMS} 1000)
  set(ENV{GTEST_FILTER} -Scale.*)
  run(${CMAKE_CTEST_COMMAND} --test-dir "${build}/_deps/warpdiff-build" -L sanitized -j ${cores}
      --no-tests=error --output-on-failure)
endif()

file(REMOVE_RECURSE "${root}")
