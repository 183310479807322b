#pragma once

#include <cuda_runtime.h>

struct Row {
  float weight;
  float* values;
};

struct VariableResults {
  int first_offset = 0;
  int calls = 0;
  cudaFuncAttributes attributes{};
};

void shift_rows(const Row* rows, int count, int shift);
void fill_in_library(float* values, int count);
void launch_from_nvcc(void (*kernel)(int*), int* out);
VariableResults run_with_variables(int* out);
/// The address of a kernel that stores each thread's index.
void (*index_kernel())(int*);
