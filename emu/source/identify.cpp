#include "emu/source/identify.hpp"

#include <algorithm>
#include <array>
#include <boost/scope_exit.hpp>
#include <map>
#include <mutex>
#include <span>

#include "core/model/names.hpp"

namespace warpdiff::detail::emu {
namespace {

constexpr std::size_t most_parameter_bytes = 32764;

/// Set while identify() is calling a kernel on this thread. answer_identify stores its answer here.
thread_local std::optional<KernelIdentity>* awaited_answer = nullptr;

}  // namespace

std::optional<KernelIdentity> identify(const KernelCall& call) {
  std::vector<const void*> arguments(call.argument_count);
  std::ranges::transform(std::span(call.arguments, call.argument_count), arguments.begin(),
                         &Argument::value);
  std::optional<KernelIdentity> answer;
  awaited_answer = &answer;
  BOOST_SCOPE_EXIT_ALL(&) {
    awaited_answer = nullptr;
  };
  call.invoke(call.kernel, arguments.data());
  return answer;
}

std::optional<KernelIdentity> identify(KernelAddress kernel) {
  // While a kernel is being identified, its parameters' values are not read, so zeros will do.
  const auto call_with_zeros = [](KernelAddress function, const void* const* /*arguments*/) {
    using Parameters = std::array<char, most_parameter_bytes>;
    reinterpret_cast<void (*)(Parameters)>(function)({});
  };
  return identify({kernel, call_with_zeros, nullptr, 0});
}

const Image& image_at(const unsigned char* embedded) {
  static std::mutex mutex;
  static auto& images = *new std::map<const unsigned char*, Image>;
  const std::scoped_lock lock(mutex);
  if (!images.contains(embedded)) {
    images.emplace(embedded, decode_image(embedded));
  }
  return images.at(embedded);
}

KernelIdentity identity_of(const std::type_info& self, const unsigned char* image,
                           const KernelCall& call) {
  KernelIdentity identity{&image_at(image), enclosing_function_name(self.name()), call.invoke};
  for (const Argument& argument : std::span(call.arguments, call.argument_count)) {
    identity.sizes.push_back(argument.size);
  }
  return identity;
}

bool answer_identify(const KernelIdentity& identity) {
  if (awaited_answer != nullptr) {
    *awaited_answer = identity;
  }
  return awaited_answer != nullptr;
}

}  // namespace warpdiff::detail::emu
