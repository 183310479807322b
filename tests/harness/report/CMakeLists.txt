warpdiff_add_unit_test(report_test SANITIZED
  SOURCES journal_test.cpp report_test.cpp test_run_test.cpp
  LIBRARIES warpdiff_report_formats nlohmann_json::nlohmann_json)
target_compile_definitions(report_test PRIVATE
  WARPDIFF_GOLDEN="${CMAKE_CURRENT_SOURCE_DIR}/golden"
  WARPDIFF_FORMAT_1="${CMAKE_CURRENT_SOURCE_DIR}/format_1")

# Only the two scripts run it: most of its tests fail.
warpdiff_add_test(sample_run SOURCES sample_run.cu)
set_tests_properties(sample_run PROPERTIES DISABLED ON)

# The system's own Python is the one that has its packages.
find_program(WARPDIFF_PYTHON python3 HINTS /usr/bin)
foreach(script IN ITEMS formats_test page_test)
  add_test(NAME report_${script}
    COMMAND "${WARPDIFF_PYTHON}" -B "${CMAKE_CURRENT_SOURCE_DIR}/${script}.py"
            $<TARGET_FILE:sample_run> $<TARGET_FILE:warpdiff_command>)
  set_tests_properties(report_${script} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 300)
endforeach()
