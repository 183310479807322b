# REQUIRED_FILES puts the helpers in the bundle.
function(add_command_test target)
  warpdiff_add_unit_test(${target} ${ARGN})
  set(macros COMMAND LAUNCHER RELAY FAKE_DRIVER)
  set(helpers warpdiff_command launcher relay fake_driver)
  foreach(macro helper IN ZIP_LISTS macros helpers)
    add_dependencies(${target} ${helper})
    target_compile_definitions(${target} PRIVATE ${macro}="$<TARGET_FILE:${helper}>")
    set_property(TEST ${target} APPEND PROPERTY REQUIRED_FILES $<TARGET_FILE:${helper}>)
  endforeach()
  target_compile_definitions(${target} PRIVATE OWN_FOLDER="$<TARGET_FILE_DIR:${target}>")
endfunction()

add_command_test(command_test
  SOURCES build_test.cpp subcommands_test.cpp
  LIBRARIES warpdiff_subcommands)
if(WARPDIFF_INSTALL)
  add_dependencies(command_test warpdiff_compile)
  target_compile_definitions(command_test PRIVATE
    CMAKE="${CMAKE_COMMAND}" BUILD_FOLDER="${warpdiff_BINARY_DIR}")
endif()

set(programs "${CMAKE_CURRENT_BINARY_DIR}/programs.cu")
configure_file(programs.cu "${programs}" COPYONLY)
add_command_test(programs_test
  SOURCES programs_test.cpp remote_test.cpp
  LIBRARIES warpdiff_report)
target_compile_definitions(programs_test PRIVATE
  PROGRAMS="${programs}" RECORDINGS="${warpdiff_SOURCE_DIR}/tests/recordings")
set_property(TEST programs_test APPEND PROPERTY REQUIRED_FILES "${programs}")
set_tests_properties(programs_test PROPERTIES LABELS gpu)
