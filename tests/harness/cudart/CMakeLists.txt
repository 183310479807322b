warpdiff_add_gpu_test(runtime_memory_test
  SOURCES memory_test.cu misuse_test.cu restrict_test.cu
  LIBRARIES test_support)

# Makes `output` with plain nvcc, from some files and with some options.
function(make_with_nvcc output)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "FROM;WITH")
  add_custom_command(
    OUTPUT ${output}
    COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -ccbin ${CMAKE_CXX_COMPILER} -Xcompiler -fPIC
            ${arg_WITH} ${arg_FROM} -o ${output}
    DEPENDS ${arg_FROM}
    VERBATIM)
endfunction()

set(source "${CMAKE_CURRENT_SOURCE_DIR}/built_by_nvcc.cu")
set(relocatable -arch=sm_80 -dc -lineinfo -g --extended-lambda)
make_with_nvcc(in_program.o FROM ${source} WITH -c -Dlaunch=launch_in_program)
make_with_nvcc(in_library.o FROM ${source} WITH -c -Dlaunch=launch_in_library)
make_with_nvcc(without_ptx.o FROM ${source}
               WITH -c -Dlaunch=launch_without_ptx -gencode arch=compute_80,code=sm_80)
make_with_nvcc(first_part.o FROM ${source} WITH ${relocatable})
make_with_nvcc(second_part.o FROM ${CMAKE_CURRENT_SOURCE_DIR}/nvcc_kernels.cu WITH ${relocatable})
make_with_nvcc(linked.o FROM first_part.o second_part.o WITH -arch=sm_80 -dlink)

# This library has a cudart of its own.
add_library(built_by_nvcc SHARED in_library.o)
set_target_properties(built_by_nvcc PROPERTIES LINKER_LANGUAGE CXX)
target_link_libraries(built_by_nvcc PRIVATE CUDA::cudart_static)

warpdiff_add_test(binding_test
  SOURCES binding_test.cu plain_source.cpp in_program.o without_ptx.o first_part.o second_part.o
          linked.o
  LIBRARIES built_by_nvcc CUDA::cudart_static test_support)
set_tests_properties(binding_test PROPERTIES ENVIRONMENT WARPDIFF_GPU=off)

# Older toolkits know only LZ4.
if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.8)
  set(lz4 --compress-mode=speed)
endif()
make_with_nvcc(lz4.fatbin FROM ${source} WITH -fatbin -Xfatbin -compress-all ${lz4}
               -gencode arch=compute_80,code=[sm_80,compute_80]
               -gencode arch=compute_90a,code=[sm_90a,compute_90a])
make_with_nvcc(plain.fatbin FROM ${source} WITH -fatbin -arch=sm_80 --no-compress)
make_with_nvcc(default.fatbin FROM ${source} WITH -fatbin -arch=compute_80 -Xfatbin -compress-all)
warpdiff_add_unit_test(fat_binary_test
  SOURCES fat_binary_test.cpp lz4.fatbin plain.fatbin default.fatbin
  LIBRARIES warpdiff)
target_compile_definitions(fat_binary_test PRIVATE
  FAT_BINARIES="${CMAKE_CURRENT_BINARY_DIR}" NVCC_VERSION="${CUDAToolkit_VERSION}")
