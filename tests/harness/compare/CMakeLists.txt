warpdiff_add_unit_test(comparison_test
  SOURCES comparison_test.cpp residue_test.cpp settings_test.cpp unordered_test.cpp
          order_spread_test.cpp unwritten_test.cpp ${warpdiff_SOURCE_DIR}/harness/explain/outputs/order_spread.cpp
          ${warpdiff_SOURCE_DIR}/harness/pipeline/suppressions.cpp
  LIBRARIES warpdiff_compare)
