#pragma once

#include <optional>
#include <string>
#include <typeinfo>
#include <vector>

#include <warpdiff/detail/kernel.hpp>

#include "core/model/image.hpp"

namespace warpdiff::detail {

struct KernelIdentity {
  /// The image of the source that defines the kernel.
  const Image* image = nullptr;
  /// As Kernel::name.
  std::string name;
  Invoker invoke = nullptr;
  /// Of each parameter.
  std::vector<std::size_t> sizes;
};

/// Asks the host program's copy of a kernel who it is. Nothing answers for a function that the
/// compile step did not see.
std::optional<KernelIdentity> identify(const KernelCall& call);
/// The same for a kernel whose parameters are not known.
std::optional<KernelIdentity> identify(KernelAddress kernel);

/// Who a kernel is, by what its probe says.
KernelIdentity identity_of(const std::type_info& self, const unsigned char* image,
                           const KernelCall& call);
/// Gives identify() its answer, if it is waiting for one on this thread.
bool answer_identify(const KernelIdentity& identity);

/// Decodes an embedded image on first use, and keeps it for good.
const Image& image_at(const unsigned char* embedded);

}  // namespace warpdiff::detail
