# It lies beside the stand-ins for CUDA's libraries, which it finds from its own path.
add_library(warpdiff_audit MODULE audit.cpp)
warpdiff_own_target(warpdiff_audit)
warpdiff_optimise(warpdiff_audit 2)
target_compile_definitions(warpdiff_audit PRIVATE
  WARPDIFF_CUBLAS_NAME="libcublas.so.${CUDAToolkit_VERSION_MAJOR}"
  WARPDIFF_CUDART_NAME="libcudart.so.${CUDAToolkit_VERSION_MAJOR}")
# An enclosing project's sanitizers must not get into every process that a command starts.
target_compile_options(warpdiff_audit PRIVATE -fno-exceptions -fno-sanitize=all)
target_link_options(warpdiff_audit PRIVATE -fno-sanitize=all "LINKER:--as-needed")
target_link_libraries(warpdiff_audit PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(warpdiff_audit PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY "${warpdiff_build_prefix}/lib/warpdiff")
