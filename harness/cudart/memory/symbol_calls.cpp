// The runtime API's functions that name a device variable.

#include <cuda_runtime_api.h>
#include <fmt/core.h>

#include <functional>

#include "harness/cudart/memory/allocations.hpp"
#include "harness/cudart/memory/copies.hpp"
#include "harness/cudart/memory/stream_ordered.hpp"

namespace warpdiff::detail {
namespace {

using VariableBody = std::function<cudaError_t(const RuntimeCall&, DeviceVariable&)>;

CallBody using_variable(const void* symbol, const VariableBody& body) {
  return [=](const RuntimeCall& call) {
    DeviceVariable* variable = DeviceVariable::named_by(symbol);
    if (variable == nullptr) {
      call.report(
          {.kind = Kind::invalid_copy,
           .fact = fmt::format("{} is given no __device__ or __constant__ variable", call.name),
           .help = "pass the variable itself, and not its address or its name in quotes"});
      return cudaErrorInvalidSymbol;
    }
    if (variable->record()->holds_addresses) {
      // They differ between the emulator and the GPU.
      return call.unsupported(fmt::format("{} of `{}`, whose initialiser holds an address,",
                                          call.name, variable->record()->name));
    }
    return body(call, *variable);
  };
}

Rows variable_at(const RuntimeCall& call, DeviceVariable& variable, std::size_t offset) {
  return {pointer_at(variable.open(harness_of(call)).address + offset)};
}

CallBody copying_to(const void* symbol, std::size_t offset, const void* source, std::size_t bytes,
                    cudaMemcpyKind kind) {
  return using_variable(symbol, [=](const RuntimeCall& call, DeviceVariable& variable) {
    if (variable.record()->is_const) {
      // The compilers may have folded its initial value into the kernels.
      return call.unsupported(fmt::format("a copy into the const `{}`", variable.record()->name));
    }
    const cudaError_t status =
        copy_memory(call, variable_at(call, variable, offset), {source}, one_row(bytes), kind);
    variable.note_write(harness_of(call));
    const bool is_reversed = kind == cudaMemcpyDeviceToHost || kind == cudaMemcpyHostToHost;
    return status != cudaSuccess && is_reversed ? cudaErrorInvalidMemcpyDirection : status;
  });
}

CallBody copying_from(const void* symbol, std::size_t offset, void* destination, std::size_t bytes,
                      cudaMemcpyKind kind) {
  return using_variable(symbol, [=](const RuntimeCall& call, DeviceVariable& variable) {
    const cudaError_t status =
        copy_memory(call, {destination}, variable_at(call, variable, offset), one_row(bytes), kind);
    const bool is_reversed = kind == cudaMemcpyHostToDevice || kind == cudaMemcpyHostToHost;
    return status != cudaSuccess && is_reversed ? cudaErrorInvalidMemcpyDirection : status;
  });
}

}  // namespace

extern "C" {

cudaError_t warpdiff_cudaMemcpyToSymbol(const void* symbol, const void* source, std::size_t bytes,
                                        std::size_t offset, cudaMemcpyKind kind) {
  return runtime_call("cudaMemcpyToSymbol", copying_to(symbol, offset, source, bytes, kind));
}

cudaError_t warpdiff_cudaMemcpyToSymbolAsync(const void* symbol, const void* source,
                                             std::size_t bytes, std::size_t offset,
                                             cudaMemcpyKind kind, cudaStream_t stream) {
  return stream_ordered_call("cudaMemcpyToSymbolAsync", stream,
                             copying_to(symbol, offset, source, bytes, kind));
}

cudaError_t warpdiff_cudaMemcpyFromSymbol(void* destination, const void* symbol, std::size_t bytes,
                                          std::size_t offset, cudaMemcpyKind kind) {
  return runtime_call("cudaMemcpyFromSymbol",
                      copying_from(symbol, offset, destination, bytes, kind));
}

cudaError_t warpdiff_cudaMemcpyFromSymbolAsync(void* destination, const void* symbol,
                                               std::size_t bytes, std::size_t offset,
                                               cudaMemcpyKind kind, cudaStream_t stream) {
  return stream_ordered_call("cudaMemcpyFromSymbolAsync", stream,
                             copying_from(symbol, offset, destination, bytes, kind));
}

cudaError_t warpdiff_cudaGetSymbolAddress(void** target, const void* symbol) {
  const auto give_address = [=](const RuntimeCall& call, DeviceVariable& variable) {
    const Address address = variable.open(harness_of(call)).address;
    variable.share();
    return answer(target, pointer_at(address));
  };
  return runtime_call("cudaGetSymbolAddress", using_variable(symbol, give_address));
}

cudaError_t warpdiff_cudaGetSymbolSize(std::size_t* size, const void* symbol) {
  return runtime_call("cudaGetSymbolSize", [&](const RuntimeCall& /*call*/) {
    const DeviceVariable* variable = DeviceVariable::named_by(symbol);
    return variable == nullptr ? cudaErrorInvalidSymbol : answer(size, variable->record()->size);
  });
}

}  // extern "C"

}  // namespace warpdiff::detail
