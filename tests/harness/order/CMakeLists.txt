warpdiff_add_gpu_test(order_test
  SOURCES kernels.cu libraries_test.cpp random_programs_test.cpp waits_test.cpp waiting_test.cpp
  ARCHITECTURES 90
  LIBRARIES test_support)
