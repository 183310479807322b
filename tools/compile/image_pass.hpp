#pragma once

#include <optional>
#include <string>

#include "core/model/image.hpp"
#include "tools/compile/rewrite/unit.hpp"
#include "tools/compile/task.hpp"

namespace warpdiff::detail {

/// What is known of the builds before their objects are linked.
struct EmulatorCode {
  /// The one that gives the verdict.
  Build build;
  /// Only where the settings ask for the debug mode.
  std::optional<Build> debug_build;
};

/// Makes the objects of one architecture's emulator images, each named by its emulator_stem().
/// `device` is from preprocess_device_branches().
EmulatorCode compile_for_emulator(const Task& task, const Architecture& architecture,
                                  const Unit& device);

std::string emulator_stem(const Architecture& architecture, BuildMode mode);

}  // namespace warpdiff::detail
