# The build tree has an installation's bin/ and lib/, in which the parts find each other.
get_property(is_multi_config GLOBAL PROPERTY GENERATOR_IS_MULTI_CONFIG)
set(warpdiff_build_prefix "${warpdiff_BINARY_DIR}$<${is_multi_config}:/$<CONFIG>>")

# The settings that all of warpdiff's own targets share.
function(warpdiff_own_target target)
  target_compile_features(${target} PRIVATE cxx_std_20)
  # GCC 12 gives -Wrestrict for sound std::string code, and unity builds give the last warning.
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wshadow -Wno-missing-field-initializers
                         -Wno-restrict -Wno-subobject-linkage
                         $<$<BOOL:${WARPDIFF_WERROR}>:-Werror>)
  # GCC otherwise spends a tenth of its time on collecting garbage.
  target_compile_options(${target} PRIVATE --param=ggc-min-heapsize=786432)
  target_include_directories(${target} PRIVATE ${warpdiff_SOURCE_DIR} ${warpdiff_SOURCE_DIR}/include)
  target_include_directories(${target} SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  # An enclosing project may hide symbols by default; exports.map decides that here.
  set_target_properties(${target} PROPERTIES
    POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET default)
endfunction()

# Compiles each folder of a target's sources as one file. The sources are small, so one by one most
# of their time would go on the same headers.
function(warpdiff_batch_sources target)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    string(MAKE_C_IDENTIFIER "in_${folder}" group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
  set_target_properties(${target} PROPERTIES
    UNITY_BUILD ${WARPDIFF_UNITY_BUILD} UNITY_BUILD_MODE GROUP)
endfunction()

# Optimises a target whatever a user's build type is, and no further than pays: -O2 for what a
# launch spends its time in, and -O1, which compiles much sooner, for the rest.
function(warpdiff_optimise target level)
  if(NOT warpdiff_IS_TOP_LEVEL OR NOT CMAKE_BUILD_TYPE STREQUAL "Debug")
    target_compile_options(${target} PRIVATE -O${level} -fno-semantic-interposition)
  endif()
endfunction()

# Gives a target every .cpp file that lies directly in one of the folders, except a main.cpp.
function(warpdiff_add_folders target)
  list(TRANSFORM ARGN APPEND "/*.cpp" OUTPUT_VARIABLE patterns)
  list(TRANSFORM patterns REPLACE "^\\./" "")
  file(GLOB sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" ${patterns})
  list(FILTER sources EXCLUDE REGEX "(^|/)main\\.cpp$")
  target_sources(${target} PRIVATE ${sources})
  warpdiff_batch_sources(${target})
endfunction()

# A part of warpdiff, as a static library that the shared library, tools and unit tests link.
function(warpdiff_add_part target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "HOT" "" "FOLDERS;LIBRARIES")
  add_library(${target} STATIC)
  warpdiff_own_target(${target})
  warpdiff_add_folders(${target} ${arg_FOLDERS})
  warpdiff_optimise(${target} $<IF:$<BOOL:${arg_HOT}>,2,1>)
  target_link_libraries(${target} PUBLIC ${arg_LIBRARIES})
endfunction()

# A GoogleTest program of plain C++, for the parts that run no kernel. A SANITIZED one is among those
# that builds with sanitizers run: it has that label, and is part of the target sanitized_tests.
function(warpdiff_add_unit_test target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "SANITIZED" "" "SOURCES;LIBRARIES")
  add_executable(${target} ${arg_SOURCES})
  warpdiff_own_target(${target})
  warpdiff_batch_sources(${target})
  target_compile_options(${target} PRIVATE -O0)
  target_link_libraries(${target} PRIVATE ${arg_LIBRARIES} GTest::gmock GTest::gtest_main)
  add_test(NAME ${target} COMMAND ${target})
  if(arg_SANITIZED)
    set_tests_properties(${target} PROPERTIES LABELS sanitized)
    add_dependencies(sanitized_tests ${target})
  endif()
endfunction()

# One of the project's own programs that run kernels. They share one folder of recordings, and
# their label puts them in the bundle.
function(warpdiff_add_gpu_test target)
  warpdiff_add_test(${target} ${ARGN} RECORDINGS ${warpdiff_SOURCE_DIR}/tests/recordings)
  target_compile_options(${target} PRIVATE -O0)
  # Their sources include <warpdiff/gtest.hpp>, so compiling its listener again would only cost time.
  set_target_properties(${target} PROPERTIES WARPDIFF_HAS_LISTENER ON)
  set_tests_properties(${target} PROPERTIES LABELS gpu)
endfunction()
