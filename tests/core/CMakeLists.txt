warpdiff_add_unit_test(core_test
  SOURCES diagnostic_test.cpp image_test.cpp memory_test.cpp ptx_statement_test.cpp serial_test.cpp
  LIBRARIES warpdiff_core)
