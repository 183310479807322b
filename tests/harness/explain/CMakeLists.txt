warpdiff_add_gpu_test(witness_test
  SOURCES culprit_test.cu shaking_test.cu write_diff_test.cu writers_test.cu
  LIBRARIES GTest::gmock witness_audit)
