warpdiff_add_gpu_test(instrumentation_test
  SOURCES bad_access_test.cu shaking_test.cu write_diff_test.cu writers_test.cu
  LIBRARIES test_support instrumentation_audit)
