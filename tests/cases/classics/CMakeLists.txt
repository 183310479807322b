warpdiff_add_gpu_test(classics_test
  SOURCES differences_test.cu launches_test.cu memory_test.cu races_test.cu
  LIBRARIES test_support instrumentation_audit)
add_ptx_runs(classics_test)
