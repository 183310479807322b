add_library(witness_audit OBJECT witness_audit.cpp)
warpdiff_own_target(witness_audit)
target_compile_options(witness_audit PRIVATE -O0)
target_link_libraries(witness_audit PRIVATE warpdiff::warpdiff GTest::gmock)

add_subdirectory(arithmetic)
add_subdirectory(classics)
add_subdirectory(synchronisation)
