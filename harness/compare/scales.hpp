#pragma once

#include <vector>

#include "core/model/contents.hpp"
#include "core/model/layout.hpp"

namespace warpdiff::detail {

/// For each of the element's fields, the median magnitude of its floats that are finite, not zero
/// and not poison, or 0 if it has none. A median, since one huge value must not excuse the rest.
std::vector<double> field_scales(const Contents& contents, const Layout& element);
/// The same, with the largest magnitude of each.
std::vector<double> field_peaks(const Contents& contents, const Layout& element);
/// Whether no field has finite floats, other than poison, on both sides of zero.
bool has_one_sign(const Contents& contents, const Layout& element);

}  // namespace warpdiff::detail
