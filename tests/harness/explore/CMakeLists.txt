warpdiff_add_unit_test(exploration_test SANITIZED
  SOURCES exploration_test.cpp progress_test.cpp
  LIBRARIES warpdiff warpdiff_core)

# These keep to the emulator, so they need no recordings.
warpdiff_add_test(hidden_bugs_test
  SOURCES bugs_test.cu
  INCLUDE_DIRECTORIES ${warpdiff_SOURCE_DIR}
  LIBRARIES warpdiff_core)
target_compile_options(hidden_bugs_test PRIVATE -O0)

warpdiff_add_gpu_test(explore_gpu_test
  SOURCES gpu_test.cu
  INCLUDE_DIRECTORIES ${warpdiff_SOURCE_DIR}
  LIBRARIES warpdiff_core GTest::gmock)

# They include warpdiff's internal headers.
set_target_properties(hidden_bugs_test explore_gpu_test PROPERTIES CXX_STANDARD 20)
