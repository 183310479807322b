#include "device/worker/copier.hpp"

#include <algorithm>
#include <cstring>

namespace warpdiff::detail {
namespace {

constexpr std::size_t window_bytes = 64 * Contents::chunk_bytes;

bool is_all_poison(ByteView bytes) {
  return bytes.front() == poison_byte &&
         std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0;
}

void extend_trace(Trace& trace, Address start, ByteView bytes) {
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    if (bytes[at] != poison_byte) {
      trace.first = trace.count == 0 ? start + at : trace.first;
      trace.last = start + at;
      ++trace.count;
    }
  }
}

}  // namespace

Copier::Copier(const Driver& driver) : driver_(driver) {
  void* pinned = nullptr;
  driver.check(driver.cuMemAllocHost(&pinned, window_bytes), "cuMemAllocHost");
  window_ = {static_cast<std::uint8_t*>(pinned), window_bytes};
}

void Copier::upload(Address address, const Contents& contents, GpuExtent whole,
                    const std::optional<Contents>& held) {
  if (held && held->size() == contents.size()) {
    if (const std::vector<std::size_t> changed = contents.differing_chunks(*held);
        changed.size() <= contents.chunks().size()) {
      upload_chunks(address, contents, changed);
      return;
    }
  }
  driver_.check(driver_.cuMemsetD8(whole.start, poison_byte, whole.size), "cuMemsetD8");
  upload_chunks(address, contents,
                contents.differing_chunks(Contents(contents.size(), poison_byte)));
}

void Copier::upload_chunks(Address address, const Contents& contents,
                           const std::vector<std::size_t>& indices) {
  // Neighbouring chunks travel together.
  GpuExtent waiting{address, 0};
  const auto flush = [&] {
    if (waiting.size > 0) {
      driver_.check(driver_.cuMemcpyHtoD(waiting.start, window_.data(), waiting.size),
                    "cuMemcpyHtoD");
    }
  };
  for (const std::size_t index : indices) {
    const Address start = address + index * Contents::chunk_bytes;
    if (start != waiting.end() || waiting.size == window_.size()) {
      flush();
      waiting = {start, 0};
    }
    const std::size_t size = contents.chunk_size(index);
    contents.read(index * Contents::chunk_bytes, window_.subspan(waiting.size, size));
    waiting.size += size;
  }
  flush();
}

Contents Copier::download(Address address, const Contents& before) {
  Contents after = before;
  for (std::size_t done = 0; done < after.size(); done += window_.size()) {
    after.write(done, fetch({address + done, after.size() - done}));
  }
  return after;
}

Trace Copier::find_writes(GpuExtent poisoned) {
  Trace trace;
  for (Address start = poisoned.start; start < poisoned.end(); start += window_.size()) {
    if (const ByteView bytes = fetch({start, poisoned.end() - start}); !is_all_poison(bytes)) {
      extend_trace(trace, start, bytes);
    }
  }
  return trace;
}

ByteView Copier::fetch(GpuExtent extent) {
  const std::size_t size = std::min(extent.size, window_.size());
  driver_.check(driver_.cuMemcpyDtoH(window_.data(), extent.start, size), "cuMemcpyDtoH");
  return window_.first(size);
}

}  // namespace warpdiff::detail
