add_custom_command(OUTPUT own_cuda.o
  COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -ccbin ${CMAKE_CXX_COMPILER} -arch=sm_80 -Xcompiler -fPIC
          -c "${CMAKE_CURRENT_SOURCE_DIR}/own_cuda.cu" -o own_cuda.o
  DEPENDS own_cuda.cu own_cuda.hpp
  VERBATIM)

warpdiff_add_gpu_test(limits_test
  SOURCES limits_test.cu worker_test.cu own_cuda.o own_tbb.cpp usage.cpp
  LIBRARIES CUDA::cudart_static test_support TBB::tbb)

# With no GPU the program skips the tests that need a worker, so they also run on the fake driver.
add_dependencies(limits_test fake_driver)
add_test(NAME many_launches_on_fake_driver COMMAND limits_test --gtest_filter=OnAWorker.TenThousand*)
add_test(NAME worker_on_fake_driver
  COMMAND limits_test --gtest_filter=OnAWorker.*-*TenThousand*:*OwnCuda*)
set_tests_properties(many_launches_on_fake_driver worker_on_fake_driver PROPERTIES
  ENVIRONMENT "WARPDIFF_GPU=require;WARPDIFF_WORKER="
  ENVIRONMENT_MODIFICATION "LD_LIBRARY_PATH=path_list_prepend:$<TARGET_FILE_DIR:fake_driver>")
