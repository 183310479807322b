# The stand-ins for libcudart.so and libcuda.so, which `warpdiff exec` loads in their place. They
# have a folder of their own, so that no other program finds them by accident.

function(_warpdiff_add_stand_in name version names)
  set(target warpdiff_preload_${name})
  add_library(${target} SHARED harness/cudart/preload/jump_table.cpp)
  warpdiff_own_target(${target})
  target_compile_definitions(${target} PRIVATE WARPDIFF_NAMES="${names}")
  target_link_libraries(${target} PRIVATE warpdiff warpdiff_runtime_names)
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ${name}
    SOVERSION ${version}
    LIBRARY_OUTPUT_DIRECTORY "${warpdiff_build_prefix}/lib/warpdiff"
    INSTALL_RPATH "$ORIGIN/..")
  add_dependencies(warpdiff_command ${target})
  if(WARPDIFF_INSTALL)
    install(TARGETS ${target} LIBRARY DESTINATION lib/warpdiff)
  endif()
endfunction()

_warpdiff_add_stand_in(cudart ${CUDAToolkit_VERSION_MAJOR} runtime_names.inc)
_warpdiff_add_stand_in(cuda 1 driver_names.inc)

# A program asks for the runtime's functions in the version that is named after the library.
set(versions "${warpdiff_BINARY_DIR}/generated/cudart.map")
file(CONFIGURE OUTPUT "${versions}"
     CONTENT "libcudart.so.${CUDAToolkit_VERSION_MAJOR} { global: cuda*; __cuda*; };\n")
target_link_options(warpdiff_preload_cudart PRIVATE "LINKER:--version-script=${versions}")
