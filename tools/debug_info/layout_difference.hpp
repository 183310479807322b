#pragma once

#include <optional>
#include <string>

#include "core/model/layout.hpp"

namespace warpdiff::detail {

/// The first thing that would make device code misread the host's bytes, as a phrase. Other names
/// for the same scalars, or another signedness, are no such thing. `subject` is what the phrase
/// calls the whole: "parameter `n`".
std::optional<std::string> layout_difference(const Layout& host, const Layout& device,
                                             const std::string& subject);

/// "`subject` is 8 bytes on the host and 4 on the device".
std::string size_difference(const std::string& subject, std::size_t host, std::size_t device);

}  // namespace warpdiff::detail
