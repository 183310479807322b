// What happens when a program calls a function of the toolkit that warpdiff lacks.

#include <algorithm>
#include <array>
#include <cctype>
#include <span>
#include <string_view>

#include "harness/cudart/runtime_call.hpp"

namespace warpdiff::detail::harness {
namespace {

/// The arguments of an x86-64 call, as binding/entry_points.cpp leaves them on the stack.
struct CallArguments {
  std::array<Address, 6> in_registers;
  std::array<Address, 2> padding_and_return_address;
  /// Whatever lies here may be an argument.
  std::array<Address, 20> on_stack;
};

/// Empty for the runtime and the driver.
std::string library_of(std::string_view function) {
  for (const std::string_view name :
       {"cuBLAS", "cuFFT", "cuRAND", "cuSOLVER", "cuSPARSE", "cuDNN", "NCCL"}) {
    const auto is_same = [](char left, char right) { return std::tolower(left) == right; };
    if (std::ranges::equal(name, function.substr(0, name.size()), is_same)) {
      return std::string(name);
    }
  }
  return {};
}

/// Marks as unknown all that the call could have written: the buffers that it was given, and host
/// memory if it may give the host a result. cuFFT, cuRAND and NCCL never do that.
__attribute__((no_sanitize("address"))) void forget_outputs(const RuntimeCall& call,
                                                            const std::string& library,
                                                            const CallArguments& arguments) {
  bool has_data = false;
  for (const auto words : {std::span<const Address>(arguments.in_registers),
                           std::span<const Address>(arguments.on_stack)}) {
    for (const Address word : words) {
      if (Allocation* buffer = call.context.allocations.holding(pointer_at(word))) {
        buffer->is_unknown = true;
        buffer->defined = Contents(buffer->bytes.size(), 1);
        call.sink.has_unknown_host_values |= buffer->view.has_value();
        has_data = true;
      }
    }
  }
  const bool gives_size = call.name.find("ize") != std::string::npos;
  call.sink.has_unknown_host_values |=
      gives_size || (has_data && library != "cuFFT" && library != "cuRAND" && library != "NCCL");
}

}  // namespace

/// Stands in for every toolkit function that warpdiff lacks. All the toolkit's libraries return 0
/// for success, so cudaSuccess suits each of them.
extern "C" cudaError_t warpdiff_missing_function(const char* name, const CallArguments* arguments) {
  return runtime_query(name, [&](const RuntimeCall& call) {
    const std::string library = library_of(name);
    if (library.empty() || !call.sink.is_reported()) {
      return call.unsupported(fact::UnsupportedCall::function);
    }
    // The call may have been a wait, so no race may be blamed on the lack of one.
    call.context.queue.wait(call, call.context.streams.everything);
    forget_outputs(call, library, *arguments);
    if (call.sink.skipped_libraries.insert(library).second) {
      call.report({.kind = Kind::unsupported,
                   .severity = Severity::warning,
                   .fact = fact::UnsupportedCall{fact::UnsupportedCall::library, name, library}});
    }
    return cudaSuccess;
  });
}

}  // namespace warpdiff::detail::harness
