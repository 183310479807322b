# The fixtures go through g++, nvcc and ptxas as they would in the compile step, but without it.
set(fixtures ${CMAKE_CURRENT_SOURCE_DIR}/fixtures)
set(fixture_outputs "")

# Makes `output` from `source` with the command that follows, which must take GCC's -MD options.
function(compile_fixture output source)
  add_custom_command(OUTPUT ${output}
    COMMAND ${ARGN} -std=c++17 -w -I${warpdiff_SOURCE_DIR}/include -MD -MF ${output}.d
            ${source} -o ${CMAKE_CURRENT_BINARY_DIR}/${output}
    DEPENDS ${source}
    DEPFILE ${output}.d
    COMMAND_EXPAND_LISTS VERBATIM)
  set(fixture_outputs ${fixture_outputs} ${output} PARENT_SCOPE)
endfunction()

list(TRANSFORM CUDAToolkit_INCLUDE_DIRS PREPEND -isystem OUTPUT_VARIABLE toolkit_includes)
set(host_pass ${CMAKE_CXX_COMPILER} -x c++ -g ${toolkit_includes})
set(gpu_pass ${CUDAToolkit_NVCC_EXECUTABLE} -ccbin ${CMAKE_CXX_COMPILER} -ptx -arch=sm_75
    -I${CMAKE_CURRENT_BINARY_DIR})

compile_fixture(host.o ${fixtures}/kernels.cu ${host_pass} -c -DWARPDIFF_DETAIL_HOST_PASS -O0)
compile_fixture(host_optimised.o ${fixtures}/kernels.cu ${host_pass} -c -DWARPDIFF_DETAIL_HOST_PASS
                -O2 -gdwarf-4 -gz)
compile_fixture(emulator.so ${fixtures}/kernels.cu ${host_pass} -DWARPDIFF_DETAIL_IMAGE_PASS -O1 -gz
                -shared -fPIC -fvisibility=hidden -ffunction-sections -fdata-sections
                -fsanitize=bounds -Wl,--gc-sections,-Ttext-segment=0x10000000)
compile_fixture(kernels.ptx ${fixtures}/kernels.cu ${gpu_pass} -lineinfo)

add_custom_command(OUTPUT ptxas.log
  COMMAND ${CUDAToolkit_BIN_DIR}/ptxas -v -arch=sm_75 kernels.ptx -o kernels.cubin 2> ptxas.log
  DEPENDS kernels.ptx
  VERBATIM)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${fixtures}/hashed.cu)
file(READ ${fixtures}/hashed.cu hashed_source)
file(GENERATE OUTPUT moved.cu CONTENT "\n\n\n${hashed_source}")
compile_fixture(hashed.ptx ${fixtures}/hashed.cu ${gpu_pass} -lineinfo)
compile_fixture(changed.ptx ${fixtures}/hashed.cu ${gpu_pass} -lineinfo -DCHANGED)
compile_fixture(moved.ptx ${fixtures}/neighbours.cu ${gpu_pass} -lineinfo)
compile_fixture(hashed_debug.ptx ${fixtures}/hashed.cu ${gpu_pass} -G)
compile_fixture(moved_debug.ptx ${fixtures}/neighbours.cu ${gpu_pass} -G)

add_custom_target(debug_info_fixtures DEPENDS ${fixture_outputs} ptxas.log)

warpdiff_add_unit_test(debug_info_test
  SOURCES debug_info_test.cpp ptx_test.cpp
  LIBRARIES warpdiff_debug_info)
target_compile_definitions(debug_info_test PRIVATE FIXTURES="${CMAKE_CURRENT_BINARY_DIR}")
add_dependencies(debug_info_test debug_info_fixtures)
