warpdiff_add_unit_test(docs_test SOURCES docs_test.cpp LIBRARIES warpdiff_core)
target_compile_definitions(docs_test PRIVATE WARPDIFF_ROOT="${warpdiff_SOURCE_DIR}")

warpdiff_add_test(doc_snippets SOURCES snippets.cu)
set_tests_properties(doc_snippets PROPERTIES ENVIRONMENT WARPDIFF_GPU=off)

warpdiff_add_test(tutorial_test
  SOURCES tutorial_test.cu
  INCLUDE_DIRECTORIES ${warpdiff_SOURCE_DIR}
  LIBRARIES warpdiff_core)

# It includes warpdiff's internal headers.
set_target_properties(tutorial_test PROPERTIES CXX_STANDARD 20)

foreach(target IN ITEMS doc_snippets tutorial_test)
  target_compile_options(${target} PRIVATE -O0)
endforeach()
