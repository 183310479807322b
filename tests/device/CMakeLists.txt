add_library(fake_driver MODULE fake_driver.cpp)
warpdiff_own_target(fake_driver)
# A folder of its own, so that nothing loads it by accident.
set_target_properties(fake_driver PROPERTIES OUTPUT_NAME cuda SUFFIX .so.1
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/fake_driver)

add_executable(fake_worker fake_worker.cpp)
warpdiff_own_target(fake_worker)
target_link_libraries(fake_worker PRIVATE warpdiff_device)

add_executable(relay relay.cpp)
warpdiff_own_target(relay)
target_link_libraries(relay PRIVATE Threads::Threads)

warpdiff_add_unit_test(device_test SANITIZED
  SOURCES link_test.cpp live_gpu_test.cpp protocol_test.cpp recording_key_test.cpp
          recordings_test.cpp
  LIBRARIES warpdiff_device)
add_dependencies(device_test fake_driver fake_worker relay warpdiff_worker)
target_compile_definitions(device_test PRIVATE
  WORKER="$<TARGET_FILE:warpdiff_worker>"
  RELAY="$<TARGET_FILE:relay>"
  FAKE_WORKER="$<TARGET_FILE:fake_worker>"
  FAKE_DRIVER_FOLDER="$<TARGET_FILE_DIR:fake_driver>"
  FORMAT_1_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/format_1")
# It stands in for the library, from whose folder the worker is looked for.
set_target_properties(device_test PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY "${warpdiff_build_prefix}/lib")

add_custom_command(OUTPUT library_kernels.ptx
  COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -ccbin ${CMAKE_CXX_COMPILER} -std=c++17 -ptx -arch=sm_80
          -lineinfo ${CMAKE_CURRENT_SOURCE_DIR}/fixtures/library_kernels.cu -o library_kernels.ptx
  DEPENDS fixtures/library_kernels.cu
  VERBATIM)
add_custom_target(library_kernels DEPENDS library_kernels.ptx)

warpdiff_add_unit_test(instrumenter_test
  SOURCES assembly_test.cpp instrumenter_test.cpp write_log_test.cpp
  LIBRARIES warpdiff_device TBB::tbb)
add_dependencies(instrumenter_test library_kernels)
target_compile_definitions(instrumenter_test PRIVATE
  BUILD_FOLDER="${warpdiff_BINARY_DIR}"
  PTXAS="${CUDAToolkit_BIN_DIR}/ptxas")
