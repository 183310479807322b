#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "core/model/job.hpp"
#include "device/instrument/write_trace.hpp"

// Compilers merge and split stores as they like, so writes are compared scalar by scalar.

namespace warpdiff::detail {

using Regions = std::span<const Region>;

/// One item of one field.
struct ScalarAt {
  const Field* field = nullptr;
  std::size_t item = 0;
  /// Of its first byte, in the region.
  std::size_t offset = 0;
};

/// The scalar that holds a byte of a region. Nothing for padding.
std::optional<ScalarAt> scalar_at(const Region& region, std::size_t byte);

struct WrittenScalar {
  /// In the write's memory.
  std::size_t offset = 0;
  /// Its type, as if it were a whole element.
  Field type;

  [[nodiscard]] ByteView bytes_in(const Write& write) const {
    return ByteView(write.value).subspan(offset - write.offset, type.size);
  }
};

/// Padding is left out, and a part of a scalar is given as opaque bytes. Shared memory has no
/// types, so there each lane is an integer.
std::vector<WrittenScalar> scalars_of(const Write& write, Regions regions);

/// Whether it stores what the region held before the launch. A compiler may drop such a store.
bool restores(const Write& write, const WrittenScalar& scalar, Regions regions);

ScalarWrite scalar_write(const Write& write, std::size_t offset);

/// The index of the element at which a write points. In shared memory it counts in lanes.
std::size_t element_of(const ScalarWrite& write, Regions regions);

}  // namespace warpdiff::detail
