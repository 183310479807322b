find_package(GTest CONFIG REQUIRED)
add_custom_target(sanitized_tests)

# Adds each folder below the current one that has a CMakeLists.txt.
function(add_test_folders)
  file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
  foreach(list IN LISTS lists)
    cmake_path(GET list PARENT_PATH folder)
    add_subdirectory("${folder}")
  endforeach()
endfunction()

# Runs each of these test programs once more, on the PTX executor alone.
function(add_ptx_runs)
  set(list "${warpdiff_SOURCE_DIR}/tests/cases/source_only.txt")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${list}")
  file(STRINGS "${list}" patterns REGEX "^[^#]")
  list(JOIN patterns ":" left_out)
  foreach(target IN LISTS ARGN)
    add_test(NAME ${target}_from_ptx COMMAND ${target} --gtest_filter=-${left_out})
    set_tests_properties(${target}_from_ptx PROPERTIES ENVIRONMENT WARPDIFF_EXECUTOR=ptx)
  endforeach()
endfunction()

add_test_folders()
