# Calls warpdiff_add_test with `arguments`, which it must refuse before it makes any target.
include("${CMAKE_CURRENT_LIST_DIR}/../../../tools/cmake/warpdiff_add_test.cmake")
set(CMAKE_CXX_COMPILER_LOADED TRUE)
separate_arguments(arguments)
warpdiff_add_test(bad ${arguments})
