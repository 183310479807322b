#include "harness/explain/writes/value_judge.hpp"

#include <algorithm>
#include <cmath>

#include "harness/compare/scalars.hpp"
#include "harness/compare/tolerance.hpp"

namespace warpdiff::detail {
namespace {

/// As a float it would be tiny, or NaN. Zero is not, and nor is minus infinity.
bool looks_like_small_integer(ByteView bytes) {
  const ByteView top = bytes.last(2);
  const bool is_zero = std::ranges::count(bytes, 0) == std::ssize(bytes);
  return !is_zero && (top[1] == 0 || (top[1] == UINT8_MAX && top[0] > 0xf0));
}

}  // namespace

ValueJudge::ValueJudge(std::span<const Write> writes, const WatchedByte& exact, Regions regions)
    : exact_(exact), regions_(regions) {
  for (const Write& write : writes) {
    if (write.has_value()) {
      add_magnitudes(write);
    }
  }
}

Field ValueJudge::type_of(const Write& write, const WrittenScalar& scalar, ByteView other) const {
  Field type = scalar.type;
  if (write.memory.is_shared && type.size > 1 &&
      !looks_like_small_integer(scalar.bytes_in(write)) &&
      !looks_like_small_integer(other.first(type.size))) {
    type.scalar = float_of_size(type.size).value_or(type.scalar);
  }
  return type;
}

bool ValueJudge::agree(const Write& write, const WrittenScalar& scalar, ByteView other) const {
  const Field type = type_of(write, scalar, other);
  const ScalarValue own(type, 0, scalar.bytes_in(write));
  const ScalarValue theirs(type, 0, other);
  if (own.rank() == theirs.rank()) {
    return true;
  }
  const bool is_exact = write.form == WriteForm::store && scalar.offset == exact_.offset &&
                        write.memory == MemoryId{.index = exact_.region};
  if (!is_float(type.scalar) || is_exact) {
    return false;
  }
  const double distance = std::abs(own.number() - theirs.number());
  return std::isfinite(distance) &&
         distance <= coarse_tolerance(type.scalar, own, theirs, scale_of(write.memory));
}

void ValueJudge::add_magnitudes(const Write& write) {
  for (const WrittenScalar& scalar : scalars_of(write, regions_)) {
    const ByteView bytes = scalar.bytes_in(write);
    const Field type = type_of(write, scalar, bytes);
    const double value = is_float(type.scalar) ? ScalarValue(type, 0, bytes).number() : 0;
    if (std::isnormal(value)) {
      Magnitudes& magnitudes = magnitudes_[write.memory];
      magnitudes.exponents += std::log2(std::abs(value));
      ++magnitudes.count;
    }
  }
}

/// A kernel on floats of any size may compute in float.
std::optional<Scalar> ValueJudge::float_of_size(std::size_t size) const {
  for (const Region& region : regions_) {
    for (const Field& field : region.element.fields) {
      if (is_float(field.scalar) && (field.size == size || size == sizeof(float))) {
        return field.size == size ? field.scalar : Scalar::float32;
      }
    }
  }
  return std::nullopt;
}

double ValueJudge::scale_of(MemoryId memory) const {
  const auto found = magnitudes_.find(memory);
  return found != magnitudes_.end() ? std::exp2(found->second.exponents / found->second.count) : 0;
}

}  // namespace warpdiff::detail
