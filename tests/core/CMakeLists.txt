warpdiff_add_unit_test(core_test SANITIZED
  SOURCES diagnostic_test.cpp image_test.cpp inferred_types_test.cpp memory_test.cpp
          ptx_rounding_test.cpp ptx_statement_test.cpp serial_test.cpp signals_test.cpp
  LIBRARIES warpdiff_core)

warpdiff_add_unit_test(os_test SANITIZED SOURCES os_test.cpp LIBRARIES warpdiff_elf)
# The test reads its own symbols and debug information.
target_compile_options(os_test PRIVATE -g)
