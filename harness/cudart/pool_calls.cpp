// The calls of <warpdiff/pool.hpp>. A piece is an allocation of its own, which holds the bytes of
// its part of the pool until it is released. For races between commands, it is that part.

#include <algorithm>

#include "harness/cudart/runtime_call.hpp"

namespace warpdiff::detail::harness {
namespace {

void copy_piece(const Allocation& from, std::size_t from_offset, Allocation& to,
                std::size_t to_offset, std::size_t bytes) {
  for (std::size_t done = 0; done < bytes; done += Contents::chunk_bytes) {
    Bytes values(std::min(Contents::chunk_bytes, bytes - done));
    Bytes flags(values.size());
    from.read(from_offset + done, values, flags);
    to.write(to_offset + done, values, flags);
  }
}

}  // namespace

extern "C" {

void* warpdiff_pool_mark(void* piece, std::size_t bytes) {
  const RuntimeCall call("mark_piece");
  call.context.residents.fetch_all();
  AllocationTable& allocations = call.context.allocations;
  const Allocation* pool = allocations.holding(piece);
  void* own = nullptr;
  if (pool == nullptr || pool->view ||
      bytes > pool->address + pool->bytes.size() - address_of(piece) ||
      perform(call, AllocateCommand{.result = &own, .bytes = bytes, .is_owned = true}) !=
          cudaSuccess ||
      own == nullptr) {
    return piece;
  }
  Allocation& buffer = *allocations.holding(own);
  const std::size_t offset = address_of(piece) - pool->address;
  buffer.place = {pool->place.memory, pool->place.offset + offset};
  buffer.piece_of = {pool->serial, address_of(piece)};
  copy_piece(*pool, offset, buffer, 0, bytes);
  return own;
}

void* warpdiff_pool_release(void* piece) {
  const RuntimeCall call("release_piece");
  call.context.residents.fetch_all();
  AllocationTable& allocations = call.context.allocations;
  const Allocation* buffer = allocations.holding(piece);
  if (buffer == nullptr || !buffer->piece_of) {
    if (buffer == nullptr && address_space::contains(address_of(piece))) {
      perform(call, FreeCommand{piece});  // This reports that it has been released already.
    }
    return piece;
  }
  const auto [serial, original] = *buffer->piece_of;
  if (Allocation* pool = allocations.with_serial(serial)) {
    copy_piece(*buffer, 0, *pool, original - pool->address, buffer->bytes.size());
  }
  // A piece that is released in stream order may have users that are yet to run.
  if (!call.context.queue.has_unfinished() && !call.context.graphs.is_capturing()) {
    perform(call, FreeCommand{piece});
  }
  return pointer_at(original);
}

}  // extern "C"

}  // namespace warpdiff::detail::harness
