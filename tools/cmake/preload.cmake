# The stand-ins for CUDA's runtime, driver, cuBLAS and cuRAND, which `warpdiff exec` loads in their place. They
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
  # A program asks for a library's functions in the version that is named after the library.
  if(NOT name STREQUAL cuda)
    set(versions "${warpdiff_BINARY_DIR}/generated/${name}.map")
    file(CONFIGURE OUTPUT "${versions}" CONTENT "lib${name}.so.${version} { global: cu*; __cuda*; };\n")
    target_link_options(${target} PRIVATE "LINKER:--version-script=${versions}")
  endif()
  add_dependencies(warpdiff_command ${target})
  if(WARPDIFF_INSTALL)
    install(TARGETS ${target} LIBRARY DESTINATION lib/warpdiff)
  endif()
endfunction()

_warpdiff_add_stand_in(cudart ${CUDAToolkit_VERSION_MAJOR} runtime_names.inc)
_warpdiff_add_stand_in(cuda 1 driver_names.inc)
_warpdiff_add_stand_in(cublas ${CUDAToolkit_VERSION_MAJOR} cublas_names.inc)
_warpdiff_add_stand_in(curand 10 curand_names.inc)
