cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES CXX)

if(WITH_CUDA_LANGUAGE)
  set(CMAKE_CUDA_ARCHITECTURES 80-real 90a)
  enable_language(CUDA)
endif()

if(WARPDIFF_URL)
  add_link_options(-fsanitize=address)
  add_subdirectory(third_party)
else()
  find_package(warpdiff CONFIG REQUIRED)
endif()

warpdiff_add_test(reverse_test SOURCES reverse.cu)
add_subdirectory(options)

if(WITH_CUDA_LANGUAGE)
  warpdiff_add_test(kernels_test SOURCES kernels_test.cu CUDA_TARGETS kernels ARCHITECTURES 80)
  add_subdirectory(kernels)
endif()
