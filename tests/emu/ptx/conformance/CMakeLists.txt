warpdiff_add_unit_test(conformance_test
  SOURCES arithmetic_test.cpp async_cases.cpp conformance_test.cpp damage_test.cpp
          findings_test.cpp instruction_cases.cpp matrix_cases.cpp modules.cpp random_kernels.cpp
  LIBRARIES warpdiff_device warpdiff_emu)
target_compile_options(conformance_test PRIVATE -O1)
target_compile_definitions(conformance_test PRIVATE
  RECORDINGS="${warpdiff_SOURCE_DIR}/tests/recordings")
set_tests_properties(conformance_test PROPERTIES LABELS gpu)
# It stands in for the library, from whose folder the worker is looked for.
add_dependencies(conformance_test warpdiff_worker)
set_target_properties(conformance_test PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY "${warpdiff_build_prefix}/lib")
