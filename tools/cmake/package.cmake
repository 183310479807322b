# Installed as warpdiff-config.cmake, which find_package(warpdiff) reads.
if(CMAKE_VERSION VERSION_LESS 3.22)
  set(warpdiff_FOUND FALSE)
  set(warpdiff_NOT_FOUND_MESSAGE "warpdiff needs CMake 3.22 or newer, and this is ${CMAKE_VERSION}.")
  return()
endif()

# A project of CUDA alone has not enabled it.
if(NOT CMAKE_CXX_COMPILER_LOADED)
  enable_language(CXX)
endif()
include("${CMAKE_CURRENT_LIST_DIR}/platform.cmake")

include(CMakeFindDependencyMacro)
find_dependency(CUDAToolkit)
_warpdiff_accept_toolkit(@CUDAToolkit_VERSION_MAJOR@)

if(NOT TARGET warpdiff::warpdiff)
  include("${CMAKE_CURRENT_LIST_DIR}/warpdiff-targets.cmake")
  target_include_directories(warpdiff::warpdiff INTERFACE ${CUDAToolkit_INCLUDE_DIRS})
endif()

include("${CMAKE_CURRENT_LIST_DIR}/warpdiff_add_test.cmake")
_warpdiff_remember_toolchain("${CMAKE_CURRENT_LIST_DIR}/../../../include"
                             "${CMAKE_CURRENT_LIST_DIR}/../../../share/warpdiff")
