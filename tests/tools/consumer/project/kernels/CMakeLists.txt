# A library as a CUDA project has it, which knows nothing of warpdiff.
find_package(CUDAToolkit REQUIRED)

add_library(kernels STATIC fill.cu allocate.cpp)
target_include_directories(kernels PUBLIC include)
target_compile_definitions(kernels
  PUBLIC $<$<COMPILE_LANGUAGE:CUDA>:LARGEST=9>
  PRIVATE $<IF:$<COMPILE_LANGUAGE:CUDA>,BLOCK=32,SPARE=0>)
target_compile_options(kernels PRIVATE
  "$<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr;-Xcompiler=-Wall,-DFORWARDED;-lineinfo>")
target_link_libraries(kernels PRIVATE CUDA::cudart)
