warpdiff_add_unit_test(writes_test
  SOURCES writes_test.cpp
  LIBRARIES warpdiff_compare)
