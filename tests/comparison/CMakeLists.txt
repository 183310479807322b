warpdiff_add_unit_test(comparison_test
  SOURCES comparison_test.cpp residue_test.cpp settings_test.cpp unordered_test.cpp
          order_spread_test.cpp unwritten_test.cpp ${warpdiff_SOURCE_DIR}/diff/outputs/order_spread.cpp
          ${warpdiff_SOURCE_DIR}/diff/suppressions.cpp
  LIBRARIES warpdiff_comparison warpdiff_system)
