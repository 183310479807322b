# Offers CUDAToolkit_VERSION to a warpdiff that was built for CUDA 12.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR x86_64)
set(CMAKE_CXX_COMPILER_ID GNU)
set(CMAKE_CXX_COMPILER_VERSION 12)
include("${CMAKE_CURRENT_LIST_DIR}/../../../tools/cmake/platform.cmake")
_warpdiff_accept_toolkit(12)
