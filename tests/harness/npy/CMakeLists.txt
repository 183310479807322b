warpdiff_add_unit_test(npy_test SANITIZED SOURCES npy_test.cpp LIBRARIES warpdiff warpdiff_core)
target_compile_definitions(npy_test PRIVATE NUMPY_FILES="${CMAKE_CURRENT_SOURCE_DIR}/files")
