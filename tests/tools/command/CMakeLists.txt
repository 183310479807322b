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

# Has nvcc compile a source as a user's own build would, into an object of the same name.
function(compile_with_nvcc source)
  cmake_path(GET source STEM name)
  set(folders "$<TARGET_PROPERTY:GTest::gtest,INTERFACE_INCLUDE_DIRECTORIES>")
  add_custom_command(OUTPUT ${name}.o
    COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -ccbin ${CMAKE_CXX_COMPILER} -arch=sm_80 --extended-lambda
            -lineinfo -g -Xcompiler -fPIC "-I$<JOIN:${folders},;-I>" -c ${source} -o ${name}.o
    DEPENDS ${source}
    COMMAND_EXPAND_LISTS VERBATIM)
endfunction()

compile_with_nvcc(${warpdiff_SOURCE_DIR}/examples/already_built.cu)
compile_with_nvcc(${CMAKE_CURRENT_SOURCE_DIR}/unedited_tests.cu)
compile_with_nvcc(${CMAKE_CURRENT_SOURCE_DIR}/answers.cu)
add_executable(answers answers.o)
add_executable(already_built already_built.o)
add_executable(already_built_static already_built.o)
add_library(already_built_library MODULE already_built.o)
add_executable(unedited_by_nvcc unedited_tests.o)
target_link_libraries(answers PRIVATE CUDA::cudart)
target_link_libraries(already_built PRIVATE CUDA::cudart)
target_link_libraries(already_built_static PRIVATE CUDA::cudart_static)
target_link_libraries(already_built_library PRIVATE CUDA::cudart)
target_link_libraries(unedited_by_nvcc PRIVATE CUDA::cudart GTest::gtest_main)
# With Make, targets that share an object must not build it at the same time.
add_dependencies(already_built_static already_built)
add_dependencies(already_built_library already_built)
set(built_by_nvcc already_built already_built_static already_built_library unedited_by_nvcc)
set_target_properties(answers ${built_by_nvcc} PROPERTIES LINKER_LANGUAGE CXX)

warpdiff_add_test(unedited_tests SOURCES unedited_tests.cu)
set_tests_properties(unedited_tests PROPERTIES DISABLED ON)

add_command_test(command_test
  SOURCES build_test.cpp exec_test.cpp subcommands_test.cpp
  LIBRARIES warpdiff_subcommands)
foreach(program IN LISTS built_by_nvcc ITEMS unedited_tests)
  string(TOUPPER ${program} macro)
  add_dependencies(command_test ${program})
  target_compile_definitions(command_test PRIVATE ${macro}="$<TARGET_FILE:${program}>")
endforeach()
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
  PROGRAMS="${programs}" RECORDINGS="${warpdiff_SOURCE_DIR}/tests/recordings"
  ALREADY_BUILT="$<TARGET_FILE:already_built>" ANSWERS="$<TARGET_FILE:answers>")
add_dependencies(programs_test already_built answers)
set_property(TEST programs_test APPEND PROPERTY REQUIRED_FILES
  "${programs}" $<TARGET_FILE:already_built> $<TARGET_FILE:answers>)
set_tests_properties(programs_test PROPERTIES LABELS gpu)

set(twins "${CMAKE_CURRENT_BINARY_DIR}/twins.cu")
configure_file(twins.cu "${twins}" COPYONLY)
add_command_test(twins_test SOURCES twins_test.cpp LIBRARIES warpdiff_core)
target_compile_definitions(twins_test PRIVATE TWINS="${twins}")
