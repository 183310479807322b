# Every way for a setting to reach a source. options.cu checks them in all three passes.
add_library(library INTERFACE)
target_include_directories(library INTERFACE library)
target_compile_definitions(library INTERFACE $<$<COMPILE_LANGUAGE:CXX>:FROM_LIBRARY=1>)
target_compile_features(library INTERFACE cxx_std_20)

warpdiff_add_test(options_test
  SOURCES options.cu main.cpp
  LIBRARIES library
  DEFINITIONS "FROM_ARGUMENT=\"$a, `b`\""
  NVCC_OPTIONS "$<1:-DFROM_NVCC_OPTIONS=1;--expt-relaxed-constexpr>" -maxrregcount 64
    --extended-lambda
  ARCHITECTURES 80
  HOST_BRANCHES)
target_compile_definitions(options_test PRIVATE FROM_LATER_CALL=1)
target_compile_options(options_test PRIVATE -Wall -Wextra -Werror)
