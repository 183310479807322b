# Defines warpdiff_add_test, for both the source tree and the installed package.
# docs/reference/cmake.md is its reference.
cmake_policy(VERSION 3.22)

include("${CMAKE_CURRENT_LIST_DIR}/compile_step.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/cuda_targets.cmake")

function(warpdiff_add_test name)
  set(lists SOURCES CUDA_TARGETS LIBRARIES INCLUDE_DIRECTORIES DEFINITIONS NVCC_OPTIONS
            ARCHITECTURES)
  cmake_parse_arguments(PARSE_ARGV 1 arg "HOST_BRANCHES;NO_GTEST" "EMULATOR;RECORDINGS" "${lists}")
  _warpdiff_check_arguments(${name})
  _warpdiff_architectures(${name} architectures ${arg_ARCHITECTURES})
  set(target "")
  if(architectures)
    list(SORT architectures COMPARE NATURAL)
    list(GET architectures -1 target)
    string(PREPEND target sm_)
  else()
    set(architectures 80)
  endif()
  if(NOT DEFINED arg_RECORDINGS)
    set(arg_RECORDINGS recordings)
  endif()
  cmake_path(ABSOLUTE_PATH arg_RECORDINGS NORMALIZE)

  add_executable(${name} ${arg_SOURCES})
  # Not target_link_libraries, which would bind the user's later calls to one of its two signatures.
  set_property(TARGET ${name} APPEND PROPERTY LINK_LIBRARIES ${arg_LIBRARIES} warpdiff::warpdiff)
  target_include_directories(${name} PRIVATE ${arg_INCLUDE_DIRECTORIES})
  target_compile_definitions(${name} PRIVATE WARPDIFF_EMULATOR ${arg_DEFINITIONS})
  set_target_properties(${name} PROPERTIES
    LINKER_LANGUAGE CXX
    WARPDIFF_ARCHITECTURES "${architectures}"
    WARPDIFF_CUDA_TARGETS "${arg_CUDA_TARGETS}"
    WARPDIFF_EMULATOR "${arg_EMULATOR}"
    WARPDIFF_HOST_BRANCHES ${arg_HOST_BRANCHES}
    WARPDIFF_NO_GTEST ${arg_NO_GTEST}
    WARPDIFF_RECORDINGS "${arg_RECORDINGS}"
    WARPDIFF_TARGET "${target}")
  set_property(TARGET ${name} PROPERTY WARPDIFF_NVCC_OPTIONS ${arg_NVCC_OPTIONS})
  add_test(NAME ${name} COMMAND ${name})

  # Inside a function, enable_testing has no effect.
  cmake_language(DEFER CALL enable_testing)
  # By the end of the directory, the target's sources, the flags and GoogleTest are all settled.
  cmake_language(EVAL CODE "cmake_language(DEFER CALL _warpdiff_finish_test [[${name}]])")
endfunction()

# Reads the arg_ variables of warpdiff_add_test.
function(_warpdiff_check_arguments name)
  set(unknown ${arg_UNPARSED_ARGUMENTS})
  # A misspelt keyword passes for one more value of the keyword before it.
  foreach(value IN LISTS arg_SOURCES arg_ARCHITECTURES arg_INCLUDE_DIRECTORIES)
    if(value MATCHES "^[A-Z_]+$" AND NOT EXISTS "${CMAKE_CURRENT_SOURCE_DIR}/${value}")
      list(APPEND unknown ${value})
    endif()
  endforeach()
  if(unknown)
    list(GET unknown 0 first)
    list(JOIN lists ", " keywords)
    message(FATAL_ERROR "warpdiff_add_test(${name}): unknown argument `${first}`. The keywords are "
                        "${keywords}, EMULATOR, RECORDINGS, HOST_BRANCHES and NO_GTEST.")
  endif()
  if("RECORDINGS" IN_LIST arg_KEYWORDS_MISSING_VALUES)
    message(FATAL_ERROR "warpdiff_add_test(${name}): RECORDINGS needs a folder.")
  endif()
  if("EMULATOR" IN_LIST arg_KEYWORDS_MISSING_VALUES OR
     NOT "${arg_EMULATOR}" MATCHES "^(checked|debug|fast|)$")
    message(FATAL_ERROR "warpdiff_add_test(${name}): EMULATOR must be checked, debug or fast.")
  endif()
  if(NOT arg_SOURCES)
    message(FATAL_ERROR "warpdiff_add_test(${name}): SOURCES needs at least one file.")
  endif()
  if(NOT CMAKE_CXX_COMPILER_LOADED)
    message(FATAL_ERROR "warpdiff_add_test(${name}): add CXX to the project's LANGUAGES.")
  endif()
endfunction()

# Sets `result` to names such as 80 and 90a: of those given, else of the project's.
function(_warpdiff_architectures name result)
  set(pattern "^([1-9][0-9][0-9]?[af]?)(-real|-virtual)?$")
  set(architectures ${ARGN})
  foreach(architecture IN LISTS architectures)
    if(NOT architecture MATCHES "${pattern}")
      message(FATAL_ERROR "warpdiff_add_test(${name}): `${architecture}` is not an architecture "
                          "such as 80 or 90a.")
    endif()
  endforeach()
  if(NOT architectures)
    _warpdiff_project_architectures(architectures)
    list(FILTER architectures INCLUDE REGEX "${pattern}")
  endif()
  list(TRANSFORM architectures REPLACE "-.*" "")
  set(${result} ${architectures} PARENT_SCOPE)
endfunction()

# CMAKE_CUDA_ARCHITECTURES, unless it holds just nvcc's default, which enabling CUDA puts there.
function(_warpdiff_project_architectures result)
  get_property(nvcc_version GLOBAL PROPERTY WARPDIFF_NVCC_VERSION)
  set(nvcc_default 75)
  if(nvcc_version VERSION_LESS 13)
    set(nvcc_default 52)
  endif()
  get_property(help CACHE CMAKE_CUDA_ARCHITECTURES PROPERTY HELPSTRING)
  if(help STREQUAL "CUDA architectures" AND CMAKE_CUDA_ARCHITECTURES STREQUAL nvcc_default)
    set(${result} "" PARENT_SCOPE)
  else()
    set(${result} "${CMAKE_CUDA_ARCHITECTURES}" PARENT_SCOPE)
  endif()
endfunction()

function(_warpdiff_finish_test name)
  _warpdiff_link_gtest(has_gtest ${name})

  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${name}.warpdiff")
  get_property(is_multi_config GLOBAL PROPERTY GENERATOR_IS_MULTI_CONFIG)
  if(is_multi_config)
    string(APPEND folder "/$<CONFIG>")
  endif()
  _warpdiff_cuda_targets(libraries ${name})
  _warpdiff_any_relocatable(is_relocatable ${name} ${libraries})

  # CMake must not compile the .cu files itself, as it would with the CUDA language enabled.
  _warpdiff_sort_sources(cuda_sources other_sources ${name})
  set_property(TARGET ${name} PROPERTY SOURCES ${other_sources})
  if(other_sources)
    _warpdiff_keep_host_lines(${name})
  endif()
  _warpdiff_write_settings(${name} ${name} "${folder}" ${is_relocatable})
  foreach(source IN LISTS cuda_sources)
    _warpdiff_compile_source(${name} ${name} "${source}" "${folder}" ${is_relocatable})
  endforeach()

  foreach(library IN LISTS libraries)
    _warpdiff_use_library(${name} ${library})
    _warpdiff_sort_sources(cuda_sources other_sources ${library})
    _warpdiff_add_plain_sources(${name} ${library} ${other_sources})
    set(own_folder "${folder}/targets/${library}")
    _warpdiff_write_settings(${name} ${library} "${own_folder}" ${is_relocatable})
    foreach(source IN LISTS cuda_sources)
      _warpdiff_compile_source(${name} ${library} "${source}" "${own_folder}" ${is_relocatable})
    endforeach()
  endforeach()
  _warpdiff_drop_nvcc_code(${name} ${libraries})
  _warpdiff_link_parts(${name} "${folder}")
  _warpdiff_add_program_source(${name} "${folder}" ${has_gtest})
endfunction()

# Adds a source with what the program needs whatever its own sources hold: the folder of recordings
# for kernels that nvcc built, the newest architecture that was asked for, and the listener that
# checks each GoogleTest test's launches.
function(_warpdiff_add_program_source name folder has_gtest)
  set(text "extern \"C\" [[gnu::visibility(\"default\")]] const char warpdiff_recordings[] =
    R\"folder($<TARGET_GENEX_EVAL:${name},$<TARGET_PROPERTY:${name},WARPDIFF_RECORDINGS>>)folder\";\n")
  get_property(target TARGET ${name} PROPERTY WARPDIFF_TARGET)
  string(APPEND text
    "extern \"C\" [[gnu::visibility(\"default\")]] const char warpdiff_target[] = \"${target}\";\n")
  get_target_property(has_listener ${name} WARPDIFF_HAS_LISTENER)
  if(has_gtest AND NOT has_listener)
    string(APPEND text "#include <warpdiff/detail/gtest_listener.hpp>\n")
  endif()
  file(GENERATE OUTPUT "${folder}/program.cpp" CONTENT "${text}")
  target_sources(${name} PRIVATE "${folder}/program.cpp")
endfunction()

# Sets `result` to whether GoogleTest is linked. A main() in the sources wins over gtest_main's.
function(_warpdiff_link_gtest result name)
  set(${result} FALSE PARENT_SCOPE)
  get_target_property(no_gtest ${name} WARPDIFF_NO_GTEST)
  if(no_gtest)
    return()
  endif()
  if(NOT TARGET GTest::gtest_main AND NOT TARGET gtest_main)
    find_package(GTest QUIET)
  endif()
  if(TARGET GTest::gtest_main)
    set_property(TARGET ${name} APPEND PROPERTY LINK_LIBRARIES GTest::gtest_main GTest::gtest)
  elseif(TARGET gtest_main)
    set_property(TARGET ${name} APPEND PROPERTY LINK_LIBRARIES gtest_main)
  else()
    message(STATUS "warpdiff_add_test(${name}): GoogleTest was not found, so it is not linked")
    return()
  endif()
  set(${result} TRUE PARENT_SCOPE)
endfunction()
