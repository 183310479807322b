#include "core/findings/diagnostic.hpp"

#include <fmt/format.h>

#include <iterator>

#include "core/findings/facts/common.hpp"
#include "core/findings/phrases.hpp"
#include "core/model/names.hpp"

namespace warpdiff::detail::inline core {
namespace {

std::string cause_text(const Diagnostic& diagnostic) {
  if (diagnostic.cause != Cause::integer_overflow || diagnostic.accesses.empty()) {
    return to_string(diagnostic.cause);
  }
  const SourcePlace& place = diagnostic.accesses.back().place;
  return fmt::format("{} at {}:{}", to_string(diagnostic.cause), base_name(place.file), place.line);
}

void add_details_and_help(Finding& finding, Words words) {
  std::ranges::move(words.details, std::back_inserter(finding.details));
  if (!words.help.empty()) {
    finding.help = std::move(words.help);
  }
}

}  // namespace

std::string Fact::topic() const {
  if (!value_) {
    return {};
  }
  const std::string type = demangle(value_->type().name()).value_or("");
  const std::string subject = value_->subject();
  return type.substr(type.rfind(':') + 1) + (subject.empty() ? "" : " " + subject);
}

FindingKey key_of(const Diagnostic& diagnostic) {
  FindingKey key{.kind = diagnostic.kind,
                 .cause = diagnostic.cause,
                 .topic = diagnostic.fact.topic(),
                 .memory = diagnostic.memory,
                 .severity = diagnostic.severity};
  for (const Access& access : diagnostic.accesses) {
    key.lines.insert({access.place.file, access.place.line});
    if (access.operation == Operation::call) {
      for (const SourcePlace& caller : access.callers) {
        key.lines.insert({caller.file, caller.line});
      }
    }
    if (key.memory.empty()) {
      key.memory = access.memory;
    }
  }
  return key;
}

Finding render(const Diagnostic& diagnostic) {
  Words words = diagnostic.fact.wording();
  Finding finding{.kind = diagnostic.kind,
                  .severity = diagnostic.severity,
                  .cause = cause_text(diagnostic),
                  .message = std::move(words.message),
                  .launch = diagnostic.launch,
                  .count = diagnostic.count,
                  .accesses = diagnostic.accesses,
                  .detail_diagnostic = std::make_shared<const Diagnostic>(diagnostic)};
  add_details_and_help(finding,
                       {.details = std::move(words.details), .help = std::move(words.help)});
  for (const Fact& detail : diagnostic.details) {
    Words more = detail.wording();
    if (!more.message.empty()) {
      finding.details.push_back(more.message);
    }
    add_details_and_help(finding, std::move(more));
  }
  for (const Symptom& symptom : diagnostic.consequences) {
    finding.consequences.push_back({symptom.kind, symptom.fact.wording().message});
  }
  return finding;
}

std::string fact::Stored::subject() const {
  std::string words = has_only_words ? message : "";
  std::erase_if(words, [](char character) { return character >= '0' && character <= '9'; });
  return words;
}

Words fact::InEmulator::words() const {
  return {"in the emulator, " + fact.wording().message};
}

Words fact::InLaunch::words() const {
  return {fmt::format("in launch {}: {}", launch + 1, fact.wording().message)};
}

}  // namespace warpdiff::detail::inline core
