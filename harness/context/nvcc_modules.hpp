#pragma once

// The modules of device code that plain nvcc built. As a program or library loads, each of its
// objects registers a fat binary, and then each kernel and variable by the address of its stand-in
// in host code. Registering only takes notes. A module's Image is made when it is first used.
//
// These functions are thread-safe, and need no ContextLock: they may be called inside dlopen.

#include <cstddef>
#include <optional>
#include <string>

#include "emu/source/identify.hpp"

namespace warpdiff::detail::harness {

/// Any unique address. nvcc's code passes it to the calls that follow a module's registration.
using ModuleHandle = void**;

struct NvccVariable {
  std::string gpu_symbol;
  std::size_t size = 0;
  /// The address by which host code names the variable. It holds no value.
  void* stand_in = nullptr;
  /// If true, the stand-in is instead a pointer, through which host code uses the variable.
  bool is_managed = false;
};

/// `wrapper` is a __fatBinC_Wrapper_t, which must last until remove_module().
void add_module(ModuleHandle module, const void* wrapper);
void add_kernel(ModuleHandle module, const void* stand_in, const char* gpu_symbol);
void add_variable(ModuleHandle module, NvccVariable variable);
/// Forgets the module's addresses, which another library may get next. Its Image is kept.
void remove_module(ModuleHandle module);

/// Absent unless `stand_in` is the address of a registered kernel.
std::optional<emu::KernelIdentity> find_nvcc_kernel(const void* stand_in);
/// If `stand_in` names a registered variable, makes its module's variables known to the Context.
void load_module_of_variable(const void* stand_in);
/// Does the same, and points host code's pointers at the module's managed variables.
void load_managed_variables(ModuleHandle module);

}  // namespace warpdiff::detail::harness
