# plain_cases: the case tests that hold bugs. It is built on request.
find_package(GTest CONFIG REQUIRED)

file(GLOB cases CONFIGURE_DEPENDS
     "${warpdiff_SOURCE_DIR}/tests/cases/classics/*.cu"
     "${warpdiff_SOURCE_DIR}/tests/cases/synchronisation/*.cu")
set(with_bugs "")
foreach(case IN LISTS cases)
  file(STRINGS "${case}" bugs REGEX "^TEST\\([A-Za-z]+Bug,")
  if(bugs)
    list(APPEND with_bugs "${case}")
  endif()
endforeach()

warpdiff_add_plain_program(plain_cases ${with_bugs})
target_link_libraries(plain_cases PRIVATE test_support GTest::gtest_main)
