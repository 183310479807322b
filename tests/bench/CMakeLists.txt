# Programs that an ordinary nvcc build makes of warpdiff's tests, for compute-sanitizer.
function(warpdiff_add_plain_program target)
  set(objects "")
  foreach(source IN LISTS ARGN)
    string(MD5 object "${source}")
    add_custom_command(
      OUTPUT ${object}.o
      COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -std=c++17 -arch=sm_90 -lineinfo -w -O2
              -I${warpdiff_SOURCE_DIR}/include -I${warpdiff_SOURCE_DIR}
              -MD -MF ${object}.d -c "${source}" -o ${object}.o
      DEPENDS "${source}"
      DEPFILE ${object}.d
      VERBATIM)
    list(APPEND objects ${object}.o)
  endforeach()
  add_executable(${target} EXCLUDE_FROM_ALL
                 ${warpdiff_SOURCE_DIR}/tests/bench/sanitizer/plain_harness.cpp ${objects})
  warpdiff_own_target(${target})
  target_link_libraries(${target} PRIVATE warpdiff_compare warpdiff_report CUDA::cudart_static)
endfunction()

add_subdirectory(sanitizer)
if(WARPDIFF_BUILD_BENCHMARKS)
  add_subdirectory(speed)
endif()
