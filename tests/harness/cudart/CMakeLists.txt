warpdiff_add_gpu_test(runtime_memory_test
  SOURCES memory_test.cu misuse_test.cu restrict_test.cu
  LIBRARIES test_support)

# One object that nvcc builds, linked into the program and, with a cudart of its own, into a library.
foreach(name IN ITEMS in_program in_library)
  add_custom_command(
    OUTPUT ${name}.o
    COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -Dlaunch=launch_${name} -Xcompiler -fPIC
            -c "${CMAKE_CURRENT_SOURCE_DIR}/built_by_nvcc.cu" -o ${name}.o
    DEPENDS built_by_nvcc.cu
    VERBATIM)
endforeach()
add_library(built_by_nvcc SHARED in_library.o)
set_target_properties(built_by_nvcc PROPERTIES LINKER_LANGUAGE CXX)
target_link_libraries(built_by_nvcc PRIVATE CUDA::cudart_static)

warpdiff_add_test(binding_test
  SOURCES binding_test.cu plain_source.cpp in_program.o
  LIBRARIES built_by_nvcc CUDA::cudart_static test_support)
set_tests_properties(binding_test PROPERTIES ENVIRONMENT WARPDIFF_GPU=off)
