#include "harness/cudart/kernels.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <vector>

#include "device/client/live_gpu.hpp"

namespace warpdiff::detail {
namespace {

/// Splits at the commas that are outside template arguments, and drops all spaces.
std::vector<std::string> split_names(const std::string& text) {
  std::vector<std::string> names(1);
  int depth = 0;
  for (const char letter : text) {
    depth += static_cast<int>(letter == '<') - static_cast<int>(letter == '>');
    if (letter == ',' && depth == 0) {
      names.emplace_back();
    } else if (letter != ' ') {
      names.back() += letter;
    }
  }
  return names;
}

/// For `a::k<int>`: that, `a::k`, `k<int>` and `k`.
std::vector<std::string> spellings_of(std::string name) {
  std::erase(name, ' ');
  const std::string plain = name.substr(0, name.find('<'));
  std::vector<std::string> spellings{name, plain};
  for (std::size_t at = plain.find("::"); at != std::string::npos; at = plain.find("::", at + 2)) {
    spellings.push_back(name.substr(at + 2));
    spellings.push_back(plain.substr(at + 2));
  }
  return spellings;
}

}  // namespace

DeviceSettings& device_settings() {
  static auto& settings = *new DeviceSettings;
  return settings;
}

KernelSettings& settings_of(const KernelIdentity& identity) {
  return device_settings().kernels[{identity.image, identity.name}];
}

Target device_target(const Options& options) {
  if (options.target) {
    return *options.target;
  }
  if (options.gpu != GpuMode::off && options.gpu != GpuMode::replay) {
    if (const GpuAvailability probe = LiveGpu::shared().availability(); probe.gpu) {
      return probe.gpu->target;
    }
  }
  return {};
}

std::optional<KernelFacts> facts_of(const KernelIdentity& identity, const Target& target) {
  const Build* newest = select_build(*identity.image, target.architecture);
  const Build& build = newest != nullptr ? *newest : identity.image->builds.front();
  const Kernel* kernel = find_kernel(build, identity.name);
  if (kernel == nullptr) {
    return std::nullopt;
  }
  return KernelFacts{&build, kernel, resources_on(build, *kernel, target)};
}

std::size_t dynamic_shared_limit(const KernelFacts& facts, std::size_t max_shared_bytes) {
  return max_shared_bytes != 0 ? max_shared_bytes
                               : default_shared_limit - facts.resources.static_shared_bytes;
}

bool is_picked(const std::string& display_name, const std::string& patterns) {
  if (patterns.empty()) {
    return true;
  }
  const std::vector<std::string> spellings = spellings_of(display_name);
  return std::ranges::any_of(split_names(patterns), [&](const std::string& pattern) {
    return std::ranges::any_of(spellings, [&](const std::string& name) {
      return name == pattern || fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
    });
  });
}

}  // namespace warpdiff::detail
