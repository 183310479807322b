// The runtime API's calls that copy and set memory, and those that name a device variable.

#include "harness/cudart/runtime_call.hpp"

namespace warpdiff::detail::harness {
namespace {

cudaExtent one_row(std::size_t bytes) {
  return {bytes, 1, 1};
}

cudaError_t copy_3d(const char* name, const cudaMemcpy3DParms* copy,
                    std::optional<cudaStream_t> stream = std::nullopt) {
  return runtime_call(name, [&](const RuntimeCall& call) {
    if (copy == nullptr) {
      return cudaErrorInvalidValue;
    }
    // A source or destination with no pitch is a cudaArray. The array's handle cannot show that,
    // because warpdiff skips cudaMallocArray and so the handle may be null.
    if (copy->srcPtr.pitch == 0 || copy->dstPtr.pitch == 0) {
      return call.unsupported(fact::UnsupportedCall::array_copy);
    }
    for (const auto& [memory, position] :
         {std::pair(copy->srcPtr, copy->srcPos), std::pair(copy->dstPtr, copy->dstPos)}) {
      if ((position.x != 0 && position.x + copy->extent.width > memory.pitch) ||
          (position.y != 0 && position.y + copy->extent.height > memory.ysize)) {
        call.report({.kind = Kind::invalid_copy,
                     .fact = fact::BadCall{fact::BadCall::position_past_edge, name}});
        return cudaErrorInvalidValue;
      }
    }
    const CopyCommand command{rows_at(copy->dstPtr, copy->dstPos),
                              rows_at(copy->srcPtr, copy->srcPos), copy->extent, copy->kind};
    return call.context.execute(call, command, stream);
  });
}

/// A runtime_call that fails unless its stream is live and `symbol` is a device variable.
cudaError_t symbol_call(
    const char* name, const void* symbol, std::optional<cudaStream_t> stream,
    const std::function<cudaError_t(const RuntimeCall&, DeviceVariable&)>& body) {
  return runtime_call(name, [&](const RuntimeCall& call) {
    if (call.find_stream(stream.value_or(nullptr)) == nullptr) {
      return call.reject_stream();
    }
    DeviceVariable* variable = call.context.variables.named_by(symbol);
    if (variable == nullptr) {
      call.report(
          {.kind = Kind::invalid_copy, .fact = fact::BadCall{fact::BadCall::not_a_symbol, name}});
      return cudaErrorInvalidSymbol;
    }
    return body(call, *variable);
  });
}

/// Copies between a device variable and `other`. `operation` is what happens to the variable.
cudaError_t copy_symbol(const char* name, Operation operation, const void* symbol,
                        std::size_t offset, const void* other, std::size_t bytes,
                        cudaMemcpyKind kind, std::optional<cudaStream_t> stream = std::nullopt) {
  return symbol_call(name, symbol, stream, [&](const RuntimeCall& call, DeviceVariable& variable) {
    const bool writes = operation == Operation::write;
    if (writes && variable.record()->is_const) {
      // The compilers may have folded the variable's initial value into the kernels.
      return call.unsupported(fact::UnsupportedCall::const_variable, variable.record()->name);
    }
    const void* own = pointer_at(variable.open(call.harness()).address + offset);
    const CopyCommand copy{{writes ? own : other}, {writes ? other : own}, one_row(bytes), kind};
    const cudaError_t status = call.context.execute(call, copy, stream);
    if (writes) {
      variable.note_write(call.harness());
    }
    const bool is_reversed = kind == cudaMemcpyHostToHost ||
                             kind == (writes ? cudaMemcpyDeviceToHost : cudaMemcpyHostToDevice);
    return status != cudaSuccess && is_reversed ? cudaErrorInvalidMemcpyDirection : status;
  });
}

}  // namespace

extern "C" {

cudaError_t warpdiff_cudaMemcpy(void* destination, const void* source, std::size_t bytes,
                                cudaMemcpyKind kind) {
  return submit("cudaMemcpy", CopyCommand{{destination}, {source}, one_row(bytes), kind});
}

cudaError_t warpdiff_cudaMemcpyAsync(void* destination, const void* source, std::size_t bytes,
                                     cudaMemcpyKind kind, cudaStream_t stream) {
  return submit("cudaMemcpyAsync", CopyCommand{{destination}, {source}, one_row(bytes), kind},
                stream);
}

cudaError_t warpdiff_cudaMemcpyPeerAsync(void* to, int to_device, const void* from, int from_device,
                                         std::size_t bytes, cudaStream_t stream) {
  return runtime_call("cudaMemcpyPeer", [&](const RuntimeCall& call) {
    return to_device != 0 || from_device != 0
               ? cudaErrorInvalidDevice
               : call.context.execute(
                     call, CopyCommand{{to}, {from}, one_row(bytes), cudaMemcpyDeviceToDevice},
                     stream);
  });
}

cudaError_t warpdiff_cudaMemcpyPeer(void* to, int to_device, const void* from, int from_device,
                                    std::size_t bytes) {
  return warpdiff_cudaMemcpyPeerAsync(to, to_device, from, from_device, bytes, nullptr);
}

cudaError_t warpdiff_cudaMemcpy2D(void* to, std::size_t to_pitch, const void* from,
                                  std::size_t from_pitch, std::size_t width, std::size_t height,
                                  cudaMemcpyKind kind) {
  const CopyCommand copy{{to, to_pitch}, {from, from_pitch}, {width, height, 1}, kind};
  return submit("cudaMemcpy2D", copy);
}

cudaError_t warpdiff_cudaMemcpy2DAsync(void* to, std::size_t to_pitch, const void* from,
                                       std::size_t from_pitch, std::size_t width,
                                       std::size_t height, cudaMemcpyKind kind,
                                       cudaStream_t stream) {
  const CopyCommand copy{{to, to_pitch}, {from, from_pitch}, {width, height, 1}, kind};
  return submit("cudaMemcpy2DAsync", copy, stream);
}

cudaError_t warpdiff_cudaMemcpy3D(const cudaMemcpy3DParms* copy) {
  return copy_3d("cudaMemcpy3D", copy);
}

cudaError_t warpdiff_cudaMemcpy3DAsync(const cudaMemcpy3DParms* copy, cudaStream_t stream) {
  return copy_3d("cudaMemcpy3DAsync", copy, stream);
}

cudaError_t warpdiff_cudaMemset(void* destination, int value, std::size_t bytes) {
  return submit("cudaMemset", SetCommand{{destination}, one_row(bytes), value});
}

cudaError_t warpdiff_cudaMemsetAsync(void* destination, int value, std::size_t bytes,
                                     cudaStream_t stream) {
  return submit("cudaMemsetAsync", SetCommand{{destination}, one_row(bytes), value}, stream);
}

cudaError_t warpdiff_cudaMemset2D(void* destination, std::size_t pitch, int value,
                                  std::size_t width, std::size_t height) {
  return submit("cudaMemset2D", SetCommand{{destination, pitch}, {width, height, 1}, value});
}

cudaError_t warpdiff_cudaMemset2DAsync(void* destination, std::size_t pitch, int value,
                                       std::size_t width, std::size_t height, cudaStream_t stream) {
  return submit("cudaMemset2DAsync", SetCommand{{destination, pitch}, {width, height, 1}, value},
                stream);
}

cudaError_t warpdiff_cudaMemset3D(cudaPitchedPtr destination, int value, cudaExtent extent) {
  return submit("cudaMemset3D", SetCommand{rows_at(destination), extent, value});
}

cudaError_t warpdiff_cudaMemset3DAsync(cudaPitchedPtr destination, int value, cudaExtent extent,
                                       cudaStream_t stream) {
  return submit("cudaMemset3DAsync", SetCommand{rows_at(destination), extent, value}, stream);
}

/// Defined because it returns a struct, and the fallback for an unsupported call returns a status.
cudaChannelFormatDesc warpdiff_cudaCreateChannelDesc(int x, int y, int z, int w,
                                                     cudaChannelFormatKind format) {
  return {x, y, z, w, format};
}

cudaError_t warpdiff_cudaMemcpyToSymbol(const void* symbol, const void* source, std::size_t bytes,
                                        std::size_t offset, cudaMemcpyKind kind) {
  return copy_symbol("cudaMemcpyToSymbol", Operation::write, symbol, offset, source, bytes, kind);
}

cudaError_t warpdiff_cudaMemcpyToSymbolAsync(const void* symbol, const void* source,
                                             std::size_t bytes, std::size_t offset,
                                             cudaMemcpyKind kind, cudaStream_t stream) {
  return copy_symbol("cudaMemcpyToSymbolAsync", Operation::write, symbol, offset, source, bytes,
                     kind, stream);
}

cudaError_t warpdiff_cudaMemcpyFromSymbol(void* destination, const void* symbol, std::size_t bytes,
                                          std::size_t offset, cudaMemcpyKind kind) {
  return copy_symbol("cudaMemcpyFromSymbol", Operation::read, symbol, offset, destination, bytes,
                     kind);
}

cudaError_t warpdiff_cudaMemcpyFromSymbolAsync(void* destination, const void* symbol,
                                               std::size_t bytes, std::size_t offset,
                                               cudaMemcpyKind kind, cudaStream_t stream) {
  return copy_symbol("cudaMemcpyFromSymbolAsync", Operation::read, symbol, offset, destination,
                     bytes, kind, stream);
}

cudaError_t warpdiff_cudaGetSymbolAddress(void** target, const void* symbol) {
  const auto give_address = [=](const RuntimeCall& call, DeviceVariable& variable) {
    const Address address = variable.open(call.harness()).address;
    variable.share();
    return answer(target, pointer_at(address));
  };
  return symbol_call("cudaGetSymbolAddress", symbol, std::nullopt, give_address);
}

cudaError_t warpdiff_cudaGetSymbolSize(std::size_t* size, const void* symbol) {
  return runtime_call("cudaGetSymbolSize", [&](const RuntimeCall& call) {
    const DeviceVariable* variable = call.context.variables.named_by(symbol);
    return variable == nullptr ? cudaErrorInvalidSymbol : answer(size, variable->record()->size);
  });
}

}  // extern "C"

}  // namespace warpdiff::detail::harness
