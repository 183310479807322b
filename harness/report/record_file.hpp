#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace warpdiff::detail {

/// One test's file in WARPDIFF_REPORT_DIR. Its name is unique among processes, also those of other
/// machines and containers.
class RecordFile {
 public:
  RecordFile(const std::filesystem::path& folder, std::string_view test_name);

  /// A failure is told on stderr, once. Until a later call succeeds, an empty file beside this one
  /// then keeps the run from passing on what was written before: a full disk has room for that.
  void replace(const std::string& json);
  void remove() const;

 private:
  std::filesystem::path path_;
  std::filesystem::path sign_of_loss_;
  bool has_failed_ = false;
};

}  // namespace warpdiff::detail
