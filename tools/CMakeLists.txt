add_subdirectory(audit)
add_subdirectory(command)
add_subdirectory(compile)
add_subdirectory(debug_info)
