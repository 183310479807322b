#include "emu/checks/uncarried_variables.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace warpdiff::detail {

void check_uncarried_variables(const Build& build, FindingCollector& collector) {
  const LoadedImage& image = LoadedImage::of(build);
  for (const Variable& variable : build.variables) {
    if (!variable.writable || !variable.holds_addresses) {
      continue;
    }
    const Address address = image.loaded(variable.emulator_address);
    const ByteView now(pointer_at(address), variable.size);
    if (std::ranges::equal(now, image.initial_bytes(variable).to_bytes())) {
      continue;
    }
    const FindingCollector::Key key{
        .kind = Kind::unsupported, .memory = address, .severity = Severity::warning};
    collector.add(key, {address}, {}, [&] {
      return Draft{{.fact = fmt::format("the kernel changes `{}`, whose initialiser holds an "
                                        "address, so its new value is neither compared nor kept",
                                        variable.name),
                    .help = "keep what changes in a variable that starts with no address in it"}};
    });
  }
}

}  // namespace warpdiff::detail
