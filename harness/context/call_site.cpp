#include "harness/context/call_site.hpp"

#include <execinfo.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <optional>

#include "core/model/library_files.hpp"
#include "core/os/elf/dwarf.hpp"
#include "core/os/files.hpp"
#include "core/os/loaded_file.hpp"

namespace warpdiff::detail::harness {
namespace {

/// Looks up the source lines of host code, and caches the answers.
class HostLines {
 public:
  /// The user's lines at a return address, innermost first.
  std::vector<CallSite::Line> at(Address address) {
    const std::scoped_lock lock(mutex_);
    if (!places_.contains(address)) {
      places_[address] = look_up(address);
    }
    return places_[address];
  }

 private:
  std::vector<CallSite::Line> look_up(Address address) {
    const auto own_code = reinterpret_cast<Address>(&CallSite::here);
    const std::optional<LoadedFile> file = LoadedFile::holding(address);
    if (!file || file->contains(own_code)) {
      return {};
    }
    if (!symbolizers_.contains(file->path)) {
      std::optional<ElfFile> elf = ElfFile::try_open(file->path);
      if (!elf) {
        return {};
      }
      symbolizers_.try_emplace(file->path, std::move(*elf));
    }
    std::vector<CallSite::Line> places;
    for (const Frame& frame : symbolizers_.at(file->path).frames_at(address - file->bias)) {
      if (!frame.file.empty() && !is_library_file(frame.file)) {
        const std::span<const std::string> text = text_from(frame);
        places.push_back(
            {{frame.file, frame.line, frame.function, text.empty() ? "" : text.front()},
             address,
             text});
      }
    }
    return places;
  }

  std::span<const std::string> text_from(const Frame& frame) {
    if (!sources_.contains(frame.file)) {
      sources_[frame.file] = read_source_lines(frame.file);
    }
    const std::vector<std::string>& lines = sources_[frame.file];
    const auto index = static_cast<std::size_t>(frame.line - 1);
    return std::span(lines).subspan(std::min(index, lines.size()));
  }

  std::mutex mutex_;
  std::map<Address, std::vector<CallSite::Line>> places_;
  std::map<std::string, Symbolizer> symbolizers_;
  std::map<std::string, std::vector<std::string>> sources_;
};

}  // namespace

CallSite CallSite::here() {
  CallSite site;
  backtrace(site.frames_.data(), static_cast<int>(site.frames_.size()));
  return site;
}

CallSite CallSite::interrupted_at(Address instruction) {
  CallSite site = here();
  // A lookup expects a return address, and finds the line of the byte before that address.
  std::ranges::replace(site.frames_, pointer_at<void>(instruction),
                       pointer_at<void>(instruction + 1));
  return site;
}

SourcePlace CallSite::place() const {
  const std::vector<SourcePlace> innermost = places(1);
  return innermost.empty() ? SourcePlace{} : innermost.front();
}

std::vector<SourcePlace> CallSite::places(std::size_t most) const {
  std::vector<SourcePlace> found;
  for (Line& line : lines(most)) {
    found.push_back(std::move(line.place));
  }
  return found;
}

std::vector<CallSite::Line> CallSite::lines(std::size_t most) const {
  // Never destroyed, since a static destructor may make a call that needs its line.
  static auto& known = *new HostLines;
  std::vector<Line> found;
  for (void* const frame : frames_) {
    if (frame == nullptr || found.size() >= most) {
      break;
    }
    std::ranges::move(known.at(address_of(frame)), std::back_inserter(found));
  }
  found.resize(std::min(found.size(), most));
  return found;
}

}  // namespace warpdiff::detail::harness
