# The functions that the toolkit's libraries export, all of which bind to warpdiff in a program that
# links it. They are read from the libraries, so that none is missed whatever the toolkit's version.

# Sets `result` to the driver's symbols. They are read from its headers, since not every toolkit has
# a stub of its library.
function(_warpdiff_driver_functions result)
  find_path(folder cuda.h PATHS ${CUDAToolkit_INCLUDE_DIRS} NO_DEFAULT_PATH NO_CACHE REQUIRED)
  file(GLOB headers "${folder}/cuda.h" "${folder}/cudaGL.h" "${folder}/cudaProfiler.h")
  set(symbols "")
  foreach(header IN LISTS headers)
    file(READ "${header}" text)
    string(REGEX MATCHALL "(CUDAAPI[ \n]+|#define cu[A-Za-z0-9_]+ +|_PT[DSZ]+\\()cu[A-Za-z0-9_]+" found
           "${text}")
    list(TRANSFORM found REPLACE "^_PTDS\\((.*)" "\\1;\\1_ptds")
    list(TRANSFORM found REPLACE "^_PTSZ\\((.*)" "\\1;\\1_ptsz")
    list(TRANSFORM found REPLACE "^.*[ \n]" "")
    list(APPEND symbols ${found})
  endforeach()
  set(${result} ${symbols} PARENT_SCOPE)
endfunction()

# Sets `result` to the symbols of the driver and of the libraries.
function(_warpdiff_toolkit_functions result)
  set(files "")
  foreach(library IN ITEMS cudart cublas cublasLt cufft curand cusolver cusparse cudnn nccl)
    list(APPEND files "${CUDAToolkit_LIBRARY_DIR}/lib${library}.so")
  endforeach()

  _warpdiff_driver_functions(symbols)
  foreach(file IN LISTS files)
    if(EXISTS "${file}")
      execute_process(COMMAND ${CMAKE_NM} --dynamic --defined-only "${file}"
                      OUTPUT_VARIABLE listing COMMAND_ERROR_IS_FATAL ANY)
      string(REGEX MATCHALL " T (cu|nccl|__cuda)[A-Za-z0-9_]+" found "${listing}")
      list(TRANSFORM found REPLACE "^ T " "")
      list(APPEND symbols ${found})
    endif()
  endforeach()
  if(NOT "cudaMalloc" IN_LIST symbols)
    message(FATAL_ERROR "warpdiff needs libcudart.so, and ${CUDAToolkit_LIBRARY_DIR} has none. "
                        "Set CUDAToolkit_ROOT to a full toolkit.")
  endif()
  list(REMOVE_DUPLICATES symbols)
  set(${result} ${symbols} PARENT_SCOPE)
endfunction()

function(_warpdiff_write_runtime_names)
  _warpdiff_toolkit_functions(symbols)

  # Each symbol, and the function that it is a version of.
  list(TRANSFORM symbols REPLACE ".+" "WARPDIFF_RUNTIME_NAME(\\0, \\0)\n" OUTPUT_VARIABLE lines)
  list(TRANSFORM lines REPLACE "(_v[0-9]|_ptds|_ptsz)+\\)" ")")
  # CUDA 12 still has cudaThreadSynchronize and its kin, which are old names of the device's calls.
  list(TRANSFORM lines REPLACE ", cudaThreadExit\\)" ", cudaDeviceReset)")
  list(TRANSFORM lines REPLACE ", cudaThread(Synchronize|[GS]etLimit|[GS]etCacheConfig)\\)"
                               ", cudaDevice\\1)")
  # In CUDA 12 these versions have fewer parameters than the latest, and functions of their own.
  if(CUDAToolkit_VERSION_MAJOR EQUAL 12)
    set(first "cudaGraphAddDependencies|cudaGraphRemoveDependencies|cudaStreamGetCaptureInfo")
    list(TRANSFORM lines REPLACE "\\((${first})([a-z_]*), .*\\)" "(\\1\\2, \\1_v1)")
    list(TRANSFORM lines REPLACE "\\((cudaStreamGetCaptureInfo_v2)([a-z_]*), .*\\)" "(\\1\\2, \\1)")
  endif()
  # In these versions of the runtime's functions, stream 0 is the calling thread's own.
  set(pattern "^WARPDIFF_RUNTIME_NAME\\((_*cuda[A-Za-z0-9_]+_pt[dszs]+), ([A-Za-z0-9_]+)\\)")
  set(per_thread ${lines})
  list(FILTER per_thread INCLUDE REGEX "${pattern}")
  list(TRANSFORM per_thread REPLACE "${pattern}" "WARPDIFF_PER_THREAD(\\2)")
  list(REMOVE_DUPLICATES per_thread)
  list(JOIN per_thread "" text)
  file(CONFIGURE OUTPUT "${warpdiff_BINARY_DIR}/generated/per_thread_names.inc" CONTENT "${text}")
  list(TRANSFORM lines REPLACE "${pattern}" "WARPDIFF_RUNTIME_NAME(\\1, \\2_ptsz)")
  # These two versions have one more parameter.
  list(TRANSFORM lines REPLACE "\\((cuGetProcAddress_v2|cuStreamGetCtx_v2)([a-z_]*), .*\\)"
       "(\\1\\2, \\1)")
  list(JOIN lines "" text)
  file(CONFIGURE OUTPUT "${warpdiff_BINARY_DIR}/generated/runtime_names.inc" CONTENT "${text}")
  foreach(library IN ITEMS driver cublas curand)
    set(own ${lines})
    string(REPLACE driver "cu[A-Z]" prefix ${library})
    list(FILTER own INCLUDE REGEX "\\(${prefix}")
    list(JOIN own "" text)
    file(CONFIGURE OUTPUT "${warpdiff_BINARY_DIR}/generated/${library}_names.inc" CONTENT "${text}")
  endforeach()

  # free, realloc and operator delete are wrapped too, to catch device memory that is given to them.
  # malloc and new are wrapped to know the sizes of the blocks that copies use, and getline
  # since it resizes them.
  list(APPEND symbols free realloc malloc calloc getline getdelim __getdelim _Znwm _Znam)
  foreach(parameters IN ITEMS Pv Pvm PvSt11align_val_t PvmSt11align_val_t)
    list(APPEND symbols _Zdl${parameters} _Zda${parameters})
  endforeach()
  list(TRANSFORM symbols REPLACE ".+" "--wrap=\\0\n" OUTPUT_VARIABLE lines)
  # With every reference wrapped, the linker would leave out a real runtime that the user lists.
  list(APPEND lines "--undefined=__cudaRegisterFatBinary\n")
  list(JOIN lines "" text)
  file(GENERATE OUTPUT "${warpdiff_build_prefix}/lib/warpdiff-wrap.rsp" CONTENT "${text}")
endfunction()

_warpdiff_write_runtime_names()
add_library(warpdiff_runtime_names INTERFACE)
target_include_directories(warpdiff_runtime_names INTERFACE "${warpdiff_BINARY_DIR}/generated")
