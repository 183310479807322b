warpdiff_add_unit_test(core_test
  SOURCES diagnostic_test.cpp image_test.cpp memory_test.cpp
  LIBRARIES warpdiff_core)
