# Only relocatable_test compiles these, so the project needs no CUDA language for them.
add_library(filter_settings INTERFACE)
target_compile_definitions(filter_settings INTERFACE $<$<NOT:$<BOOL:>>:FILTER_BIAS=5>)

add_library(filters STATIC EXCLUDE_FROM_ALL filters.cu steps.cu limits.cpp)
add_library(builds::filters ALIAS filters)
target_include_directories(filters PUBLIC include)
target_link_libraries(filters PRIVATE filter_settings)
set_target_properties(filters PROPERTIES CUDA_SEPARABLE_COMPILATION ON)
