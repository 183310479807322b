warpdiff_add_gpu_test(observe_test SOURCES launch_forms_test.cu observe_test.cu LIBRARIES test_support)

# A source as an editor on Windows leaves it: a byte-order mark, CRLF, and spaces in its path.
string(ASCII 239 187 191 byte_order_mark)
set(windows_source "${CMAKE_CURRENT_BINARY_DIR}/my kernels/from windows.cu")
file(CONFIGURE OUTPUT "${windows_source}" NEWLINE_STYLE CRLF CONTENT [[
${byte_order_mark}#define LAUNCH(kernel, threads) \
  kernel<<<1, threads>>>
__global__ void overrun(int* out) { out[threadIdx.x] = 1'000; }
void launch_overrun(int* out) { LAUNCH(overrun, 2)(out); }
]])
warpdiff_add_test(program_test
  SOURCES in_parallel.cpp program_test.cu stopping_test.cu "${windows_source}"
  LIBRARIES test_support gomp)
set_source_files_properties(in_parallel.cpp PROPERTIES COMPILE_OPTIONS -fopenmp)
# These tests have no recordings. tests/tools/command runs whole programs on a GPU.
set_tests_properties(program_test PROPERTIES ENVIRONMENT WARPDIFF_GPU=off)
