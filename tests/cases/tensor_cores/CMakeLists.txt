warpdiff_add_test(tensor_core_mutants_test SOURCES mutants_test.cu ARCHITECTURES 90a
  INCLUDE_DIRECTORIES "${warpdiff_SOURCE_DIR}" LIBRARIES GTest::gmock)
