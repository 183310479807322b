warpdiff_add_unit_test(emu_test SANITIZED
  SOURCES byte_filter_test.cpp executor_test.cpp oracle.cpp program.cpp races_test.cpp
          scale_test.cpp vector_clock_test.cpp
  LIBRARIES warpdiff_emu)
# The oracle is slow on purpose, and unoptimised it would try far fewer programs in the same time.
target_compile_options(emu_test PRIVATE -O1)

add_test_folders()
