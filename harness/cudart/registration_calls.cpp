// The functions through which an object that nvcc built registers its device code. The toolkit
// declares them in crt/host_runtime.h. If the program also has the real runtime, for use outside
// observations, each registration is passed on to that.

#include "harness/context/nvcc_modules.hpp"
#include "harness/cudart/host_watch.hpp"
#include "harness/cudart/runtime_call.hpp"

namespace warpdiff::detail::harness {
namespace {

template <class Result = void, class... Parameters>
Result pass_on(const char* symbol, Parameters... arguments) {
  const auto function = reinterpret_cast<Result (*)(Parameters...)>(real_function(symbol));
  return function != nullptr ? function(arguments...) : Result();
}

}  // namespace

extern "C" {

ModuleHandle warpdiff___cudaRegisterFatBinary(void* wrapper) {
  auto* const real = pass_on<ModuleHandle>("__cudaRegisterFatBinary", wrapper);
  auto* const module = real != nullptr ? real : static_cast<ModuleHandle>(wrapper);
  add_module(module, wrapper);
  return module;
}

void warpdiff___cudaRegisterFatBinaryEnd(ModuleHandle module) {
  pass_on("__cudaRegisterFatBinaryEnd", module);
}

void warpdiff___cudaUnregisterFatBinary(ModuleHandle module) {
  remove_module(module);
  pass_on("__cudaUnregisterFatBinary", module);
}

void warpdiff___cudaRegisterFunction(ModuleHandle module, const char* stand_in, char* function,
                                     const char* symbol, int thread_limit, uint3* thread,
                                     uint3* block, dim3* block_size, dim3* grid_size,
                                     int* warp_size) {
  add_kernel(module, stand_in, symbol);
  pass_on("__cudaRegisterFunction", module, stand_in, function, symbol, thread_limit, thread, block,
          block_size, grid_size, warp_size);
}

void warpdiff___cudaRegisterVar(ModuleHandle module, char* stand_in, char* address,
                                const char* symbol, int is_extern, std::size_t size,
                                int is_constant, int is_global) {
  add_variable(module, {symbol, size, stand_in});
  pass_on("__cudaRegisterVar", module, stand_in, address, symbol, is_extern, size, is_constant,
          is_global);
}

void warpdiff___cudaRegisterManagedVar(ModuleHandle module, void** pointer, char* address,
                                       const char* symbol, int is_extern, std::size_t size,
                                       int is_constant, int is_global) {
  add_variable(module, {symbol, size, pointer, true});
  pass_on("__cudaRegisterManagedVar", module, pointer, address, symbol, is_extern, size,
          is_constant, is_global);
}

/// Host code calls this before it first uses one of the module's managed variables.
char warpdiff___cudaInitModule(ModuleHandle module) {
  load_managed_variables(module);
  ContextLock().context.variables.read_records();
  return 1;
}

// nvcc's host copy of a `__host__ __device__` lambda refers to these if the lambda reads threadIdx
// and its kin. That copy is never run as a kernel, but it has to link.
uint3 __device_builtin_variable_threadIdx;
uint3 __device_builtin_variable_blockIdx;
uint3 __device_builtin_variable_blockDim;
uint3 __device_builtin_variable_gridDim;
int __device_builtin_variable_warpSize = 32;

}  // extern "C"

}  // namespace warpdiff::detail::harness
