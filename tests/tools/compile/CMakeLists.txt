warpdiff_add_unit_test(compile_step_test
  SOURCES hook_calls_test.cpp launches_test.cpp lexer_test.cpp ptx_translation_test.cpp
    rewrite_test.cpp settings_test.cpp variants_test.cpp ${warpdiff_SOURCE_DIR}/harness/explain/rebuild.cpp
  LIBRARIES warpdiff_compile_step warpdiff_report)
target_compile_definitions(compile_step_test PRIVATE
  HOST_COMPILER_PATH="${CMAKE_CXX_COMPILER}" NVCC_PATH="${CUDAToolkit_NVCC_EXECUTABLE}"
  NVCC_VERSION="${CUDAToolkit_VERSION}")

warpdiff_add_test(cuda_syntax_test SOURCES cuda_syntax_test.cu)

# Checks that what the compile step prints for FOLDER/NAME.cu matches a pattern.
function(add_compile_test test folder name pattern)
  set(settings "${CMAKE_CURRENT_BINARY_DIR}/cuda_syntax_test.warpdiff/settings.txt")
  add_test(NAME ${test} COMMAND warpdiff_compile
    whole "${settings}" image ${folder}/${name} "${CMAKE_CURRENT_SOURCE_DIR}/${folder}/${name}.cu")
  set_tests_properties(${test} PROPERTIES PASS_REGULAR_EXPRESSION "${pattern}")
endfunction()

set(names system_call long_name)
if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.8)
  list(APPEND names unsupported_intrinsic)
endif()
foreach(name IN LISTS names)
  add_compile_test(nvcc_builds_${name} nvcc_only ${name} "nvcc built ${name}.cu alone")
endforeach()

function(add_rejection_test name message)
  add_compile_test(rejects_${name} rejected ${name} "${message}.*warpdiff-compile: error")
endfunction()

add_rejection_test(not_copyable "must be trivially copyable")
add_rejection_test(no_call_operator "a functor needs a .*operator")
add_rejection_test(host_call_operator "warpdiff: a kernel can call only device code")
add_rejection_test(calls_std_max "calls_std_max.cu.9.: error.*--expt-relaxed-constexpr")
add_rejection_test(calls_host_helper "calls_host_helper.cu.12.: error.*can call only device code")
add_rejection_test(local_functor "warpdiff: a functor cannot be defined inside a function")
add_rejection_test(calls_other_source "Unresolved extern.*-rdc=true")
add_rejection_test(lambda "warpdiff: a lambda that is a kernel must be marked")
add_rejection_test(lambda_calls_host "lambda_calls_host.cu.11.: error.*can call only device code")
add_rejection_test(shared_beside_lambda "must be `__device__` or WARPDIFF_HD")

# Checks that a CMake script, run with the -D options that follow, gives a message that matches.
function(add_refusal_test name script message)
  add_test(NAME refuses_${name} COMMAND "${CMAKE_COMMAND}" ${ARGN} -P "${script}")
  set_tests_properties(refuses_${name} PROPERTIES PASS_REGULAR_EXPRESSION "CMake Error.*${message}")
endfunction()

set(script "${CMAKE_CURRENT_SOURCE_DIR}/bad_arguments.cmake")
add_refusal_test(unknown_argument "${script}" "unknown argument `LIBRARY`"
  "-Darguments=SOURCES a.cu LIBRARY b")
add_refusal_test(bad_emulator "${script}" "EMULATOR must be checked, debug or fast"
  "-Darguments=SOURCES a.cu EMULATOR quick")
add_refusal_test(no_sources "${script}" "SOURCES needs" "-Darguments=HOST_BRANCHES")
add_refusal_test(bad_architecture "${script}" "`sm_80` is not an architecture"
  "-Darguments=SOURCES a.cu ARCHITECTURES sm_80")

set(script "${warpdiff_SOURCE_DIR}/tools/cmake/platform.cmake")
add_refusal_test(other_processor "${script}" "only on x86-64 Linux"
  -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64)
add_refusal_test(other_compiler "${script}" "needs GCC 11"
  -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=x86_64 -DCMAKE_CXX_COMPILER_ID=Clang)

set(script "${CMAKE_CURRENT_SOURCE_DIR}/bad_toolkit.cmake")
add_refusal_test(old_toolkit "${script}" "needs CUDA 12.2.*12.0.140" -DCUDAToolkit_VERSION=12.0.140)
add_refusal_test(other_toolkit "${script}" "built for CUDA 12.*13.0.88" -DCUDAToolkit_VERSION=13.0.88)

add_test(NAME functor_ships_with_nvcc COMMAND "${CUDAToolkit_NVCC_EXECUTABLE}"
  -ccbin "${CMAKE_CXX_COMPILER}" -std=c++17 -arch=sm_80 -Werror all-warnings
  "-I${warpdiff_SOURCE_DIR}/include" -c "${CMAKE_CURRENT_SOURCE_DIR}/shipped_functor.cu")

# Building this target shows that each public header compiles alone, as C++17.
add_library(public_headers OBJECT)
file(GLOB headers CONFIGURE_DEPENDS "${warpdiff_SOURCE_DIR}/include/warpdiff/*.hpp")
foreach(header IN LISTS headers)
  cmake_path(GET header STEM name)
  set(source "${CMAKE_CURRENT_BINARY_DIR}/headers/${name}.cpp")
  file(CONFIGURE OUTPUT "${source}" CONTENT "#include <warpdiff/${name}.hpp>\n")
  target_sources(public_headers PRIVATE "${source}")
endforeach()
target_link_libraries(public_headers PRIVATE warpdiff::warpdiff GTest::gtest)
target_compile_options(public_headers PRIVATE -O0 -Wall -Wextra -Wpedantic -Werror)
set_target_properties(public_headers PROPERTIES CXX_STANDARD 17 CXX_EXTENSIONS OFF UNITY_BUILD OFF)
