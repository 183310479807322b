find_package(benchmark CONFIG REQUIRED)
find_package(OpenCL REQUIRED)

foreach(mode IN ITEMS checked fast)
  warpdiff_add_test(bench_${mode}
    SOURCES launches.cu LIBRARIES benchmark::benchmark NO_GTEST EMULATOR ${mode})
  set_tests_properties(bench_${mode} PROPERTIES DISABLED ON)
endforeach()

warpdiff_add_test(bench_streams SOURCES streams.cu LIBRARIES benchmark::benchmark NO_GTEST)
warpdiff_add_test(bench_products SOURCES products.cu LIBRARIES benchmark::benchmark NO_GTEST
  INCLUDE_DIRECTORIES "${warpdiff_SOURCE_DIR}")
set_tests_properties(bench_products bench_streams PROPERTIES DISABLED ON)

warpdiff_add_plain_program(bench_plain "${CMAKE_CURRENT_SOURCE_DIR}/launches.cu")
target_link_libraries(bench_plain PRIVATE benchmark::benchmark)

add_executable(bench_twins twins.cpp)
warpdiff_own_target(bench_twins)
target_compile_definitions(bench_twins PRIVATE
  WARPDIFF_TWINS="${CMAKE_CURRENT_SOURCE_DIR}/twins.cl")
target_link_libraries(bench_twins PRIVATE
  warpdiff_core fmt::fmt benchmark::benchmark OpenCL::OpenCL)

# The rebuild table edits this copy.
configure_file("${warpdiff_SOURCE_DIR}/examples/09_global_function.cu" one_kernel.cu COPYONLY)
warpdiff_add_test(bench_rebuild SOURCES one_kernel.cu)
set_tests_properties(bench_rebuild PROPERTIES DISABLED ON)

configure_file(run run COPYONLY)
set_target_properties(bench_checked bench_fast bench_products bench_rebuild bench_streams bench_twins
  PROPERTIES EXCLUDE_FROM_ALL ON)
add_custom_target(warpdiff_bench
  DEPENDS bench_checked bench_fast bench_plain bench_products bench_streams bench_twins)
