add_subdirectory(library)
warpdiff_add_gpu_test(relocatable_test
  SOURCES relocatable_test.cu
  CUDA_TARGETS builds::filters
  LIBRARIES test_support)
warpdiff_add_gpu_test(fast_test SOURCES fast_test.cu LIBRARIES test_support EMULATOR fast)

# Only debugger_test runs these.
warpdiff_add_test(debugged SOURCES debugged.cu EMULATOR debug NO_GTEST)
warpdiff_add_test(debugged_optimised SOURCES debugged.cu NO_GTEST)
set_tests_properties(debugged debugged_optimised PROPERTIES DISABLED ON)

warpdiff_add_unit_test(debugger_test SOURCES debugger_test.cpp LIBRARIES warpdiff_core)
add_dependencies(debugger_test debugged debugged_optimised fake_driver)
target_compile_definitions(debugger_test PRIVATE
  DEBUGGED="$<TARGET_FILE:debugged>"
  DEBUGGED_OPTIMISED="$<TARGET_FILE:debugged_optimised>"
  DEBUGGED_SOURCE="${CMAKE_CURRENT_SOURCE_DIR}/debugged.cu"
  EXTENSION="$<TARGET_FILE:warpdiff>-gdb.py"
  FAKE_DRIVER_FOLDER="$<TARGET_FILE_DIR:fake_driver>")
