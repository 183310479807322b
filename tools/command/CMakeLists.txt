warpdiff_add_part(warpdiff_subcommands
  FOLDERS .
  LIBRARIES warpdiff_compile_step warpdiff_device warpdiff_report_formats)
target_compile_definitions(warpdiff_subcommands
  PUBLIC WARPDIFF_VERSION="${warpdiff_VERSION}"
  PRIVATE
    WARPDIFF_SOURCE_FOLDER="${warpdiff_SOURCE_DIR}"
    WARPDIFF_BUILD_PREFIX="${warpdiff_build_prefix}"
    WARPDIFF_BUILD_NVCC="${CUDAToolkit_NVCC_EXECUTABLE}")

add_executable(warpdiff_command main.cpp)
add_executable(warpdiff::command ALIAS warpdiff_command)
warpdiff_own_target(warpdiff_command)
add_dependencies(warpdiff_command warpdiff_audit)
# CLI11 is slow to compile with optimisation, and parsing one command line needs none.
target_compile_options(warpdiff_command PRIVATE -O0)
target_link_libraries(warpdiff_command PRIVATE warpdiff_subcommands CLI11::CLI11)
set_target_properties(warpdiff_command PROPERTIES OUTPUT_NAME warpdiff EXPORT_NAME command)
