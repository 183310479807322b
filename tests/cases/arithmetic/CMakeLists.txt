warpdiff_add_gpu_test(arithmetic_test
  SOURCES causes_test.cu reference_test.cu tolerance_test.cu
  LIBRARIES test_support instrumentation_audit)
warpdiff_add_gpu_test(fast_math_test
  SOURCES fast_math_test.cu
  NVCC_OPTIONS --use_fast_math
  LIBRARIES test_support instrumentation_audit)
add_ptx_runs(arithmetic_test fast_math_test)
