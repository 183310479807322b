warpdiff_add_unit_test(policy_test SANITIZED
  SOURCES policy_test.cpp settings_test.cpp
          ${warpdiff_SOURCE_DIR}/harness/pipeline/policy.cpp
  LIBRARIES warpdiff_report)

warpdiff_add_gpu_test(executors_test SOURCES executors_test.cu LIBRARIES test_support)
