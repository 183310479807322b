# The names of CUDA's errors are those of the toolkit at hand.
find_file(WARPDIFF_DRIVER_TYPES driver_types.h PATHS ${CUDAToolkit_INCLUDE_DIRS} NO_DEFAULT_PATH
          NO_CACHE REQUIRED)
file(STRINGS "${WARPDIFF_DRIVER_TYPES}" errors REGEX "^ *cuda(Success|Error[A-Za-z0-9]+) *=")
list(TRANSFORM errors REPLACE "^ *([A-Za-z0-9]+).*" "ErrorText{\\1, \"\\1\"},\n")
string(CONCAT errors ${errors})
file(CONFIGURE OUTPUT generated/error_names.inc CONTENT "${errors}" @ONLY)

warpdiff_add_part(warpdiff_host
  SOURCES device_calls.cpp error_calls.cpp errors.cpp kernel_calls.cpp kernels.cpp
          launch.cpp launch_calls.cpp launch_log.cpp observation.cpp observe.cpp runtime_call.cpp
          partial_outputs.cpp stoppable.cpp stream_calls.cpp whole_program.cpp
          call_site.cpp foreign_code.cpp host_watch.cpp loaded_file.cpp binding/entry_points.cpp
          memory/allocation_calls.cpp memory/allocations.cpp memory/copies.cpp memory/copy_calls.cpp
          memory/copy_end.cpp memory/host_accesses.cpp memory/pool_calls.cpp memory/symbol_calls.cpp
  LIBRARIES warpdiff_harness warpdiff_runtime_names warpdiff_system)
target_include_directories(warpdiff_host PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/generated")
# Its weak definitions must lie in another object than those that replace them.
set_source_files_properties(binding/entry_points.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
