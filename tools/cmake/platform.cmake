# The emulator is built on GCC's instrumentation, ELF and the x86-64 calling convention.
if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux" OR NOT CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|amd64)$")
  message(FATAL_ERROR "warpdiff runs only on x86-64 Linux, and this build is for "
                      "${CMAKE_SYSTEM_PROCESSOR} ${CMAKE_SYSTEM_NAME}.")
endif()

if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "GNU" OR CMAKE_CXX_COMPILER_VERSION VERSION_LESS 11)
  message(FATAL_ERROR "warpdiff needs GCC 11 or newer, and the C++ compiler is "
                      "${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}. Configure a new "
                      "build folder with -DCMAKE_CXX_COMPILER=g++.")
endif()

# Refuses the toolkit that find_package(CUDAToolkit) has found, unless it is recent enough and of the
# major version whose runtime this warpdiff stands in for. nvcc finds its parts from the path that it
# is run by, so a link to it, such as conda makes, is resolved in the caller's variables.
function(_warpdiff_accept_toolkit major)
  set(found "${CUDAToolkit_NVCC_EXECUTABLE} is of CUDA ${CUDAToolkit_VERSION}")
  if(CUDAToolkit_VERSION VERSION_LESS 12.2)
    message(FATAL_ERROR "warpdiff needs CUDA 12.2 or newer, and ${found}. Set CUDAToolkit_ROOT to a "
                        "newer toolkit, in a new build folder.")
  endif()
  if(NOT CUDAToolkit_VERSION MATCHES "^${major}\\.")
    message(FATAL_ERROR "This warpdiff was built for CUDA ${major}, and ${found}. Set "
                        "CUDAToolkit_ROOT to a toolkit of that version, or build warpdiff with this one.")
  endif()
  file(REAL_PATH "${CUDAToolkit_NVCC_EXECUTABLE}" nvcc)
  if(nvcc MATCHES "^(.*)/nvcc$")
    set(CUDAToolkit_NVCC_EXECUTABLE "${nvcc}" PARENT_SCOPE)
    set(CUDAToolkit_BIN_DIR "${CMAKE_MATCH_1}" PARENT_SCOPE)
  endif()
endfunction()
