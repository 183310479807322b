warpdiff_add_unit_test(comparison_test SANITIZED
  SOURCES comparison_test.cpp order_spread_test.cpp unexplained_test.cpp unordered_test.cpp
          unwritten_test.cpp
  LIBRARIES warpdiff_compare)

warpdiff_add_unit_test(writes_test SANITIZED
  SOURCES writes_test.cpp
  LIBRARIES warpdiff_compare)
