#include "harness/context/commands.hpp"

#include <type_traits>

namespace warpdiff::detail::harness {

PitchedPointer rows_at(const cudaPitchedPtr& memory, const cudaPos& position) {
  const std::size_t offset = (position.z * memory.ysize + position.y) * memory.pitch + position.x;
  return {pointer_at(address_of(memory.ptr) + offset), memory.pitch, memory.ysize};
}

Command owned(const Command& command) {
  const auto* request = std::get_if<LaunchRequest>(&command);
  if (request == nullptr || request->storage) {
    return command;
  }
  struct Storage {
    std::vector<Bytes> values;
    std::vector<Argument> arguments;
  };
  const auto storage = std::make_shared<Storage>();
  for (const Argument& argument :
       std::span(request->call.arguments, request->call.argument_count)) {
    const auto* first = static_cast<const std::uint8_t*>(argument.value);
    storage->arguments.push_back(
        {storage->values.emplace_back(first, first + argument.size).data(), argument.size});
  }
  LaunchRequest copy = *request;
  copy.call.arguments = storage->arguments.data();
  copy.storage = storage;
  return copy;
}

cudaError_t perform(const RuntimeCall& call, const Command& command) {
  return std::visit(
      [&]<class Work>(const Work& work) {
        if constexpr (std::is_same_v<Work, LibraryCommand>) {
          return work.run(call);
        } else if constexpr (std::is_same_v<Work, HostFunctionCommand>) {
          return cudaErrorNotSupported;
        } else {
          return perform(call, work);
        }
      },
      command);
}

}  // namespace warpdiff::detail::harness
