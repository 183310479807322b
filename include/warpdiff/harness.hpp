#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include <warpdiff/buffer.hpp>
#include <warpdiff/detail/functor_kernel.hpp>
#include <warpdiff/detail/kernel.hpp>
#include <warpdiff/launch.hpp>
#include <warpdiff/options.hpp>
#include <warpdiff/report.hpp>

namespace warpdiff {

namespace detail::harness {
struct HarnessState;
}  // namespace detail::harness

/// Holds a test's device memory, and runs kernels on it on both the emulator and the GPU.
/// One thread uses a harness at a time. Its buffers may outlive it.
class Harness {
 public:
  Harness();
  /// Throws Error for an option that is out of range, or a suppressions file that is not valid.
  explicit Harness(Options options);
  Harness(Harness&& other) noexcept;
  Harness& operator=(Harness&& other) noexcept;
  ~Harness();

  /// An uninitialised buffer, as after cudaMalloc. Throws Error if it is too large.
  template <class T>
  [[nodiscard]] Buffer<T> buffer(const std::string& name, std::size_t size,
                                 detail::ElementType type = detail::element_type<T>()) {
    return Buffer<T>(allocate(name, size, type));
  }

  /// A buffer that holds a copy of `values`.
  template <class T>
  [[nodiscard]] Buffer<T> buffer(const std::string& name, const std::vector<T>& values,
                                 detail::ElementType type = detail::element_type<T>()) {
    Buffer<T> result = buffer<T>(name, values.size(), type);
    result.assign(values);
    return result;
  }

  /// Runs `functor()` once in every thread of the launch. It may be an extended lambda.
  template <class Functor,
            std::enable_if_t<!std::is_function_v<std::remove_pointer_t<Functor>>, bool> = true>
  Report run(const Launch& launch, const Functor& functor) {
    return run(launch, detail::kernel_for<Functor>(), functor);
  }

  /// Runs a __global__ function.
  template <class... Parameters>
  Report run(const Launch& launch, void (*kernel)(Parameters...),
             const detail::Plain<Parameters>&... arguments) {
    const std::array<detail::Argument, sizeof...(Parameters)> erased{
        detail::Argument{std::addressof(arguments), sizeof(Parameters)}...};
    return run_call(launch,
                    {reinterpret_cast<detail::KernelAddress>(kernel),
                     &detail::invoke<detail::Plain<Parameters>...>, erased.data(), erased.size()});
  }

  /// Runs host code, and checks each launch and each call of CUDA's runtime API that it makes, on
  /// any thread. An exception from the code is passed on, unless the code threw it after a CUDA
  /// call had reported a kernel's bug.
  template <class Callable>
  Report observe(Callable&& callable) {
    return observe_call([&] { static_cast<void>(callable()); });
  }

  /// Suppresses every finding of a kind. The report still counts the suppressed findings.
  void allow(Kind kind);
  /// Suppresses findings of a kind that have an access at `place`, which is "file.cu:12" or
  /// "file.cu".
  void allow(Kind kind, const std::string& place);

  /// Suppresses findings of a kind in one buffer.
  template <class T>
  void allow(Kind kind, const Buffer<T>& buffer) {
    allow_in(kind, buffer.handle_);
  }

  /// Suppresses races in one buffer.
  template <class T>
  void allow(const Buffer<T>& buffer) {
    allow_in(Kind::data_race, buffer.handle_);
  }

 private:
  detail::BufferHandle allocate(const std::string& name, std::size_t size,
                                const detail::ElementType& type);
  Report run_call(const Launch& launch, const detail::KernelCall& call);
  Report observe_call(const std::function<void()>& host_code);
  void allow_in(Kind kind, const detail::BufferHandle& buffer);
  [[nodiscard]] detail::harness::HarnessState& state() const;

  std::unique_ptr<detail::harness::HarnessState> state_;
};

}  // namespace warpdiff
