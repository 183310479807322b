find_program(WARPDIFF_PYTHON python3 HINTS /usr/bin)
add_test(NAME layers_test COMMAND "${WARPDIFF_PYTHON}" -B "${CMAKE_CURRENT_SOURCE_DIR}/layers_test.py")
