warpdiff_add_part(warpdiff_compile_step
  FOLDERS . rewrite
  LIBRARIES warpdiff_debug_info warpdiff_runtime_names)

add_executable(warpdiff_compile main.cpp)
add_executable(warpdiff::compile ALIAS warpdiff_compile)
warpdiff_own_target(warpdiff_compile)
target_link_libraries(warpdiff_compile PRIVATE warpdiff_compile_step)
set_target_properties(warpdiff_compile PROPERTIES OUTPUT_NAME warpdiff-compile EXPORT_NAME compile)
