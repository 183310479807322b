#pragma once

#include <optional>
#include <string>

#include <warpdiff/finding.hpp>

namespace warpdiff::detail {

/// Takes a kind as JSON spells it (data_race) or as the text report does (data-race).
std::optional<Kind> kind_named(std::string name);

}  // namespace warpdiff::detail
