// A libcuda.so.1 whose GPU is host memory and a few named functions, so that the real worker can be
// tested where there is no GPU. FAKE_DRIVER makes it a `stub`, or gives it `no_device`,
// `no_context`, `no_jit`, or a `bad_jit` whose instrumented kernels do nothing.

#include <cuda.h>
#include <sys/mman.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace {

constexpr std::size_t total_memory = std::size_t{1} << 30;
/// Far less than warpdiff's whole address space, as on a system that limits reservations.
constexpr std::size_t most_reserved = std::size_t{1} << 40;
constexpr unsigned resident_blocks = 16;
constexpr int plain_shared_limit = 48 << 10;
constexpr int opt_in_shared_limit = 100 << 10;

/// The result that cuStreamQuery returns.
CUresult stream_state = CUDA_SUCCESS;
std::map<CUdeviceptr, std::size_t> reservations;
std::map<CUdeviceptr, std::size_t> mappings;
std::map<std::string, int, std::less<>> variables = {{"counter", 0}, {"cursor", 100}};
std::size_t stack_limit = 1024;
int shared_word = 0;
int modules_loaded = 0;
int turns = 0;
int memories_created = 0;
int memories_alive = 0;
unsigned bytes_uploaded = 0;
unsigned bytes_downloaded = 0;
bool is_cooperative = false;

bool is_mode(std::string_view mode) {
  const char* setting = std::getenv("FAKE_DRIVER");
  return setting != nullptr && setting == mode;
}

void* host_pointer(CUdeviceptr address) {
  return reinterpret_cast<void*>(address);
}

template <class T>
T argument(void** arguments, int index) {
  return *static_cast<T*>(arguments[index]);
}

/// Stores through the first argument, and faults as a GPU does.
void output(void** arguments, int value) {
  const auto address = argument<CUdeviceptr>(arguments, 0);
  for (const auto& [start, size] : mappings) {
    if (address - start < size) {
      std::memcpy(host_pointer(address), &value, sizeof(value));
      return;
    }
  }
  stream_state = CUDA_ERROR_ILLEGAL_ADDRESS;
}

void print_lines(void** arguments) {
  for (int line = 0; line < argument<int>(arguments, 0); ++line) {
    std::printf("line %d\n", line);
  }
}

void find_writes(void** arguments) {
  const std::string_view bytes(argument<const char*>(arguments, 0),
                               argument<unsigned>(arguments, 1));
  if (bytes.front() != argument<char>(arguments, 2) ||
      bytes.substr(1) != bytes.substr(0, bytes.size() - 1)) {
    *argument<unsigned*>(arguments, 3) = 1;
  }
}

struct Function {
  void (*body)(void** arguments);
  int shared_limit = plain_shared_limit;
};

std::map<std::string, Function, std::less<>> functions = {
    {"warpdiff_poison_shared", {[](void** in) { shared_word = argument<int>(in, 0); }}},
    {"warpdiff_find_writes", {find_writes}},
    {"nothing", {[](void**) {}}},
    {"store", {[](void** in) { output(in, argument<int>(in, 1)); }}},
    {"increment", {[](void** in) { ++*argument<int*>(in, 0); }}},
    {"alternate", {[](void** in) { output(in, turns++ % 2); }}},
    {"use_variables",
     {[](void** in) { output(in, variables["cursor"]++ + variables["counter"]++); }}},
    {"use_shared", {[](void** in) { output(in, shared_word++); }}},
    {"count_modules", {[](void** in) { output(in, modules_loaded); }}},
    {"count_memories", {[](void** in) { output(in, 10 * memories_created + memories_alive); }}},
    {"count_reservations", {[](void** in) { output(in, static_cast<int>(reservations.size())); }}},
    {"count_uploaded", {[](void** in) { output(in, std::exchange(bytes_uploaded, 0)); }}},
    {"count_downloaded", {[](void** in) { output(in, std::exchange(bytes_downloaded, 0)); }}},
    {"is_cooperative",
     {[](void** in) { output(in, std::exchange(is_cooperative, false) ? 1 : 0); }}},
    {"stack_limit", {[](void** in) { output(in, static_cast<int>(stack_limit)); }}},
    {"process_id", {[](void** in) { output(in, ::getpid()); }}},
    {"print", {print_lines}},
    {"hang", {[](void**) { stream_state = CUDA_ERROR_NOT_READY; }}},
    {"kill_worker", {[](void**) { static_cast<void>(std::raise(SIGKILL)); }}},
    {"kill_client_and_hang", {[](void** in) {
       ::kill(argument<int>(in, 0), SIGKILL);
       ::pause();
     }}},
};

/// An instrumented kernel's module is represented by its control block, which the fake kernels
/// never change. Any other module is null.
using ControlBlock = std::vector<char>;

Function& function_of(CUfunction handle) {
  return *reinterpret_cast<Function*>(handle);
}

/// Gives a call's result through its first parameter.
template <class T, class Value>
CUresult give(T* result, Value value) {
  *result = value;
  return CUDA_SUCCESS;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

CUresult cuDriverGetVersion(int* version) {
  return is_mode("stub") ? CUDA_ERROR_STUB_LIBRARY : give(version, 13000);
}

CUresult cuInit(unsigned) {
  return is_mode("no_device") ? CUDA_ERROR_NO_DEVICE : CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult, const char** name) {
  return give(name, "CUDA_ERROR_FAKE");
}

CUresult cuDeviceGet(CUdevice* device, int) {
  return give(device, 0);
}

CUresult cuDeviceGetName(char* name, int length, CUdevice) {
  std::strncpy(name, "Fake GPU", length);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice) {
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
      return give(value, 9);
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:
      return give(value, 0);
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN:
      return give(value, opt_in_shared_limit);
    case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK:
      return give(value, 65536);
    default:
      return give(value, 4);
  }
}

CUresult cuDevicePrimaryCtxRetain(CUcontext*, CUdevice) {
  return is_mode("no_context") ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext) {
  return CUDA_SUCCESS;
}

CUresult cuCtxGetLimit(size_t* value, CUlimit) {
  return give(value, stack_limit);
}

CUresult cuCtxSetLimit(CUlimit, size_t value) {
  return value > total_memory ? CUDA_ERROR_OUT_OF_MEMORY : give(&stack_limit, value);
}

CUresult cuMemGetInfo(size_t* free, size_t* total) {
  *free = total_memory;
  return give(total, total_memory);
}

CUresult cuMemGetAllocationGranularity(size_t* granule, const CUmemAllocationProp*,
                                       CUmemAllocationGranularity_flags) {
  return give(granule, 2U << 20U);
}

CUresult cuMemAddressReserve(CUdeviceptr* granted, size_t size, size_t, CUdeviceptr wanted,
                             unsigned long long) {
  std::size_t total = size;
  for (const auto& [start, length] : reservations) {
    if (wanted < start + length && start < wanted + size) {
      return give(granted, 0);
    }
    total += length;
  }
  if (total > most_reserved) {
    return CUDA_ERROR_OUT_OF_MEMORY;
  }
  reservations[wanted] = size;
  return give(granted, wanted);
}

CUresult cuMemAddressFree(CUdeviceptr start, size_t) {
  reservations.erase(start);
  return CUDA_SUCCESS;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle*, size_t size, const CUmemAllocationProp*,
                     unsigned long long) {
  if (size > total_memory) {
    return CUDA_ERROR_OUT_OF_MEMORY;
  }
  ++memories_created;
  ++memories_alive;
  return CUDA_SUCCESS;
}

CUresult cuMemRelease(CUmemGenericAllocationHandle) {
  --memories_alive;
  return CUDA_SUCCESS;
}

CUresult cuMemMap(CUdeviceptr start, size_t size, size_t, CUmemGenericAllocationHandle,
                  unsigned long long) {
  const auto above = reservations.upper_bound(start);
  if (above == reservations.begin() ||
      start + size > std::prev(above)->first + std::prev(above)->second) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  mappings[start] = size;
  const void* mapped = ::mmap(host_pointer(start), size, PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
  return mapped == host_pointer(start) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemUnmap(CUdeviceptr start, size_t size) {
  mappings.erase(start);
  ::munmap(host_pointer(start), size);
  return CUDA_SUCCESS;
}

CUresult cuMemSetAccess(CUdeviceptr, size_t, const CUmemAccessDesc*, size_t) {
  return CUDA_SUCCESS;
}

CUresult cuMemAllocHost(void** memory, size_t size) {
  return give(memory, new char[size]);
}

CUresult cuMemsetD8(CUdeviceptr start, unsigned char value, size_t size) {
  std::memset(host_pointer(start), value, size);
  return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoD(CUdeviceptr destination, const void* source, size_t size) {
  bytes_uploaded += size;
  std::memcpy(host_pointer(destination), source, size);
  return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoH(void* destination, CUdeviceptr source, size_t size) {
  bytes_downloaded += size;
  std::memcpy(destination, host_pointer(source), size);
  return CUDA_SUCCESS;
}

/// The fake GPU's machine code is the text of the PTX.
CUresult cuLinkCreate(unsigned, CUjit_option*, void**, CUlinkState* link) {
  return is_mode("no_jit") ? CUDA_ERROR_JIT_COMPILER_NOT_FOUND
                           : give(link, reinterpret_cast<CUlinkState>(new std::string));
}

CUresult cuLinkAddData(CUlinkState link, CUjitInputType, void* ptx, size_t, const char*, unsigned,
                       CUjit_option*, void**) {
  return give(reinterpret_cast<std::string*>(link), static_cast<const char*>(ptx));
}

CUresult cuLinkComplete(CUlinkState link, void** cubin, size_t* size) {
  std::string& text = *reinterpret_cast<std::string*>(link);
  *size = text.size();
  return give(cubin, text.data());
}

CUresult cuLinkDestroy(CUlinkState link) {
  delete reinterpret_cast<std::string*>(link);
  return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule* module, const void* code) {
  const std::string_view text = static_cast<const char*>(code);
  ++modules_loaded;
  constexpr std::string_view control_declaration = ".b8 warpdiff_ledger[";
  if (const std::size_t at = text.find(control_declaration); at != std::string_view::npos) {
    const std::size_t size = std::stoul(std::string(text.substr(at + control_declaration.size())));
    *module = reinterpret_cast<CUmodule>(new ControlBlock(size));
    return is_mode("no_jit") ? CUDA_ERROR_JIT_COMPILER_NOT_FOUND : CUDA_SUCCESS;
  }
  const bool is_cubin = text == "elf" || text.starts_with("\177ELF");
  return is_cubin || text == "ptx" ? CUDA_SUCCESS : CUDA_ERROR_INVALID_PTX;
}

CUresult cuModuleGetFunction(CUfunction* handle, CUmodule module, const char* name) {
  const bool is_spoilt = module != nullptr && is_mode("bad_jit");
  return give(handle, reinterpret_cast<CUfunction>(&functions.at(is_spoilt ? "nothing" : name)));
}

CUresult cuModuleGetGlobal(CUdeviceptr* address, size_t* size, CUmodule module, const char* name) {
  if (std::string_view(name) == "warpdiff_ledger") {
    ControlBlock& control = *reinterpret_cast<ControlBlock*>(module);
    *size = control.size();
    return give(address, reinterpret_cast<CUdeviceptr>(control.data()));
  }
  *size = sizeof(int);
  return give(address, reinterpret_cast<CUdeviceptr>(&variables.at(name)));
}

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute, CUfunction handle) {
  return give(value, function_of(handle).shared_limit);
}

CUresult cuFuncSetAttribute(CUfunction handle, CUfunction_attribute, int value) {
  return value > opt_in_shared_limit ? CUDA_ERROR_INVALID_VALUE
                                     : give(&function_of(handle).shared_limit, value);
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction handle, void** arguments,
                          void**) {
  if (config->numAttrs != 0 && config->attrs[0].id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE) {
    if (config->gridDimX > resident_blocks) {
      return CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE;
    }
    is_cooperative = true;
  }
  const Function& function = function_of(handle);
  if (config->gridDimX == 0 ||
      config->sharedMemBytes > static_cast<unsigned>(function.shared_limit)) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  function.body(arguments);
  return CUDA_SUCCESS;
}

CUresult cuTensorMapEncodeTiled(CUtensorMap*, CUtensorMapDataType, cuuint32_t, void*,
                                const cuuint64_t*, const cuuint64_t*, const cuuint32_t*,
                                const cuuint32_t*, CUtensorMapInterleave, CUtensorMapSwizzle,
                                CUtensorMapL2promotion, CUtensorMapFloatOOBfill) {
  return CUDA_ERROR_NOT_SUPPORTED;
}

CUresult cuStreamQuery(CUstream) {
  return stream_state;
}

CUresult cuStreamSynchronize(CUstream) {
  return stream_state;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
