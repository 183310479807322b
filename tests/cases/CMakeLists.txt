add_library(instrumentation_audit OBJECT instrumentation_audit.cpp)
warpdiff_own_target(instrumentation_audit)
target_compile_options(instrumentation_audit PRIVATE -O0)
target_link_libraries(instrumentation_audit PRIVATE warpdiff::warpdiff GTest::gmock)

add_subdirectory(arithmetic)
add_subdirectory(classics)
add_subdirectory(synchronisation)
