#pragma once

#include <cstddef>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

#include <warpdiff/compare.hpp>

struct __half2;
struct __nv_bfloat162;

namespace warpdiff {

namespace detail {

/// CUDA's __half2 and __nv_bfloat162 are plain data, although they declare copy constructors.
template <class T>
inline constexpr bool is_plain_data =
    std::is_trivially_copyable_v<T> || std::is_same_v<T, __half2> ||
    std::is_same_v<T, __nv_bfloat162>;

namespace harness {
struct Allocation;
}  // namespace harness

/// The part of Buffer<T> that does not depend on T. A handle is empty after its buffer was moved
/// from.
class BufferHandle {
 public:
  BufferHandle() noexcept;
  explicit BufferHandle(std::unique_ptr<harness::Allocation> allocation) noexcept;
  BufferHandle(BufferHandle&& other) noexcept;
  BufferHandle& operator=(BufferHandle&& other) noexcept;
  ~BufferHandle();

  [[nodiscard]] void* data() const noexcept;
  [[nodiscard]] std::size_t size() const noexcept;
  void read(std::size_t first, std::size_t count, void* destination) const;
  void assign(const void* source, std::size_t count);
  void set_rule(Rule rule);
  void set_reference(HostReference reference);
  void set_partial();
  void reshape(std::vector<std::size_t> shape);
  [[nodiscard]] std::vector<std::size_t> shape() const;
  /// Throws Error if the handle is empty.
  [[nodiscard]] harness::Allocation& allocation() const;

 private:
  std::unique_ptr<harness::Allocation> allocation_;
};

}  // namespace detail

/// Device memory, at one address for both the emulator and the GPU. Made by Harness::buffer.
template <class T>
class Buffer {
  static_assert(detail::is_plain_data<T>,
                "warpdiff: a buffer's elements are copied to the GPU byte by byte, so their type "
                "must be trivially copyable");

 public:
  /// Owns nothing, like a buffer that was moved from.
  Buffer() = default;

  /// A device pointer: for kernels, not for the host to dereference.
  [[nodiscard]] T* data() const noexcept { return static_cast<T*>(handle_.data()); }
  [[nodiscard]] std::size_t size() const noexcept { return handle_.size(); }

  [[nodiscard]] std::vector<T> to_vector() const { return to_vector(0, size()); }

  /// A part of the buffer. Throws Error if it does not lie within it.
  [[nodiscard]] std::vector<T> to_vector(std::size_t first, std::size_t count) const {
    handle_.read(first, count, nullptr);  // Checks the range before memory is taken for it.
    if constexpr (std::is_same_v<T, bool>) {
      std::vector<unsigned char> bytes(count);
      handle_.read(first, count, bytes.data());
      return std::vector<bool>(bytes.begin(), bytes.end());
    } else {
      const unsigned char zeros[sizeof(T)] = {};
      std::vector<T> values(count, detail::load<T>(zeros));
      handle_.read(first, count, values.data());
      return values;
    }
  }

  /// Replaces every element. Throws Error unless there are size() values.
  void assign(const std::vector<T>& values) {
    if constexpr (std::is_same_v<T, bool>) {
      const std::vector<unsigned char> bytes(values.begin(), values.end());
      handle_.assign(bytes.data(), bytes.size());
    } else {
      handle_.assign(values.data(), values.size());
    }
  }

  /// Chooses how the two sides' results are compared: a rule from warpdiff::compare, or a
  /// function `bool(const T& emulator, const T& gpu)` that says whether two elements agree.
  template <class RuleOrFunction>
  Buffer& compare(RuleOrFunction rule) & {
    if constexpr (std::is_same_v<RuleOrFunction, detail::Rule>) {
      handle_.set_rule(std::move(rule));
    } else {
      handle_.set_rule(detail::custom_rule<T>(std::move(rule)));
    }
    return *this;
  }

  template <class RuleOrFunction>
  [[nodiscard]] Buffer compare(RuleOrFunction rule) && {
    return std::move(compare(std::move(rule)));
  }

  /// Also compares the buffer with a host function's result: a std::vector of size() values that
  /// convert to T. The function is called for each launch that may write the buffer, and sees all
  /// buffers as they were before that launch.
  template <class Function>
  Buffer& reference(Function function) & {
    handle_.set_reference(detail::erased_reference<T>(std::move(function)));
    return *this;
  }

  template <class Function>
  [[nodiscard]] Buffer reference(Function function) && {
    return std::move(reference(std::move(function)));
  }

  /// Says that a launch may leave some elements unwritten.
  Buffer& partial() & {
    handle_.set_partial();
    return *this;
  }

  [[nodiscard]] Buffer partial() && { return std::move(partial()); }

  /// Gives the buffer a shape, with the last dimension varying fastest, which the report's maps and
  /// .npy files use. Throws Error unless the product of the dimensions is size().
  Buffer& reshape(std::vector<std::size_t> dimensions) & {
    handle_.reshape(std::move(dimensions));
    return *this;
  }

  [[nodiscard]] Buffer reshape(std::vector<std::size_t> dimensions) && {
    return std::move(reshape(std::move(dimensions)));
  }

  /// {size()} until reshape is called.
  [[nodiscard]] std::vector<std::size_t> shape() const { return handle_.shape(); }

 private:
  friend class Harness;

  explicit Buffer(detail::BufferHandle handle) : handle_(std::move(handle)) {}

  detail::BufferHandle handle_;
};

}  // namespace warpdiff
