#pragma once

#include <optional>
#include <string>
#include <typeinfo>
#include <vector>

#include <warpdiff/detail/kernel.hpp>

#include "core/model/image.hpp"

namespace warpdiff::detail::emu {

struct KernelIdentity {
  /// The image of the source that defines the kernel.
  const Image* image = nullptr;
  /// The mangled name, as in Kernel::name.
  std::string name;
  Invoker invoke = nullptr;
  /// The size of each parameter, in bytes.
  std::vector<std::size_t> sizes;
};

/// Identifies a kernel by calling the host program's copy, whose kernel_probe answers and returns
/// at once. Gives nothing for a function that the compile step did not see.
std::optional<KernelIdentity> identify(const KernelCall& call);
/// Identifies a kernel whose parameter types are unknown.
std::optional<KernelIdentity> identify(KernelAddress kernel);

/// Makes a kernel's identity from the arguments of enter_kernel.
KernelIdentity identity_of(const std::type_info& self, const unsigned char* image,
                           const KernelCall& call);
/// Gives identify() its answer. Returns false if this thread is not identifying a kernel.
bool answer_identify(const KernelIdentity& identity);

/// Decodes an embedded image on first use, and keeps it for the life of the process.
const Image& image_at(const unsigned char* embedded);

}  // namespace warpdiff::detail::emu
