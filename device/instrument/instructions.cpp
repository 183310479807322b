#include "device/instrument/instructions.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>

namespace warpdiff::detail::device::instrumentation {
namespace {

template <class Meaning>
struct Keyword {
  std::string_view text;
  Meaning meaning;
};

constexpr auto access_opcodes = std::to_array<Keyword<Operation>>({
    {"ld", Operation::read},
    {"ldu", Operation::read},
    {"st", Operation::write},
    {"atom", Operation::atomic},
    {"red", Operation::atomic},
});

constexpr auto space_modifiers = std::to_array<Keyword<StateSpace>>({
    {".global", StateSpace::global},
    {".shared", StateSpace::shared},
    {".shared::cta", StateSpace::shared},
    {".local", StateSpace::local},
    {".const", StateSpace::constant},
});

/// These opcodes take an address, but accept any value for it.
constexpr auto hint_opcodes = std::to_array<std::string_view>({"prefetch", "prefetchu"});
/// With these modifiers, the address and type alone do not say which memory is accessed.
constexpr auto foreign_modifiers =
    std::to_array<std::string_view>({".async", ".bulk", ".shared::cluster"});

constexpr auto float_types =
    std::to_array<std::string_view>({".f16", ".f16x2", ".bf16", ".bf16x2", ".f32", ".f64"});
constexpr auto ordering_modifiers =
    std::to_array<std::string_view>({".acquire", ".release", ".acq_rel"});

template <class Meaning, std::size_t Count>
std::optional<Meaning> meaning_of(const ptx::Token& token,
                                  const std::array<Keyword<Meaning>, Count>& keywords) {
  const auto* found = std::ranges::find(keywords, token.text, &Keyword<Meaning>::text);
  return found != keywords.end() ? std::optional(found->meaning) : std::nullopt;
}

bool is_among(const ptx::Token& token, std::span<const std::string_view> spellings) {
  return std::ranges::find(spellings, token.text) != spellings.end();
}

bool has_any_modifier(const ptx::Statement& instruction,
                      std::span<const std::string_view> spellings) {
  return std::ranges::any_of(instruction.modifiers,
                             [&](const ptx::Token& token) { return is_among(token, spellings); });
}

bool is_barrier(const ptx::Statement& instruction) {
  return instruction.has_opcode("bar") || instruction.has_opcode("barrier");
}

/// Whether the instruction uses barrier 0 with no thread count, as __syncthreads does.
bool is_for_whole_block(const ptx::Statement& barrier) {
  const std::vector<ptx::Operand>& operands = barrier.operands;
  if (barrier.has_modifier(".red")) {
    return operands.size() == 3 && operands[1].text() == "0";
  }
  return !barrier.has_modifier(".warp") && operands.size() == 1 && operands[0].text() == "0";
}

WriteForm form_of(const ptx::Statement& instruction, Operation operation) {
  if (operation != Operation::atomic) {
    return WriteForm::store;
  }
  if (instruction.has_modifier(".add") && has_any_modifier(instruction, float_types)) {
    return WriteForm::sum;
  }
  return instruction.has_modifier(".cas") ? WriteForm::swap : WriteForm::update;
}

/// The type modifiers, such as `.v2.f32`, with which `st` can store the value. 16-bit floats can be
/// stored only as bits.
std::string storable_type(ptx::Tokens modifiers) {
  std::string type;
  for (const ptx::Token& modifier : modifiers) {
    if (modifier.text.find("f16") != std::string_view::npos) {
      type += modifier.text.ends_with("x2") ? ".b32" : ".b16";
    } else if (ptx::type_size({&modifier, 1}) != 0) {
      type += modifier.text;
    }
  }
  return type;
}

bool is_address(const ptx::Operand& operand) {
  return operand.kind == ptx::Operand::Kind::address;
}

bool aborts(const ptx::Statement& instruction) {
  return instruction.has_opcode("trap") ||
         (instruction.has_opcode("call") && !instruction.operands.empty() &&
          instruction.operands[0].text() == "__assertfail");
}

/// Fills in the access's base and displacement. False if the address has no such parts.
bool read_address(const ptx::Operand& operand, MemoryInstruction& access) {
  const std::optional<ptx::AddressParts> parts = operand.address_parts();
  if (parts) {
    access.base = parts->base;
    access.displacement =
        std::string(parts->base.empty() ? "" : "0").append(text_of(parts->offset));
  }
  return parts.has_value();
}

std::optional<std::size_t> constant_of(const ptx::Operand& operand) {
  const std::string_view text = operand.text();
  std::size_t value = 0;
  const char* const end = text.data() + text.size();
  return std::from_chars(text.data(), end, value).ptr == end ? std::optional(value) : std::nullopt;
}

/// The operands of cp.async are the two addresses, the size, and optionally how much of it to read.
Effect decode_copy(const ptx::Statement& instruction) {
  const std::vector<ptx::Operand>& operands = instruction.operands;
  const std::size_t policies = instruction.has_modifier(".L2::cache_hint") ? 1 : 0;
  if (operands.size() < 3 + policies) {
    return UnknownInstruction{};
  }
  const std::size_t bytes = constant_of(operands[2]).value_or(0);
  const std::optional<std::size_t> read = constant_of(operands[operands.size() - 1 - policies]);
  CopyInstruction copy{.source = {.space = StateSpace::global,
                                  .lane_bytes = bytes,
                                  .bytes = bytes,
                                  .used_bytes = read.value_or(0)}};
  copy.destination = {.operation = Operation::write,
                      .space = StateSpace::shared,
                      .lane_bytes = bytes,
                      .bytes = bytes,
                      .used_bytes = bytes,
                      .form = WriteForm::update};
  if (bytes == 0 || bytes > Write::most_bytes || !read ||
      !read_address(operands[0], copy.destination) || !read_address(operands[1], copy.source)) {
    return UnknownInstruction{};
  }
  return copy;
}

}  // namespace

void note_ordering(const ptx::Statement& instruction, WriteOrdering& ordering) {
  const ptx::Token& opcode = *instruction.opcode;
  if (is_barrier(instruction) && !instruction.has_modifier(".warp")) {
    ordering.by_other_means |= !is_for_whole_block(instruction);
  } else if (instruction.has_modifier(".sync")) {
    ordering.within_warps = true;
  } else if (opcode.is("membar") || opcode.is("fence") ||
             has_any_modifier(instruction, ordering_modifiers) ||
             (opcode.is("st") && instruction.has_modifier(".relaxed"))) {
    ordering.by_other_means = true;
  }
}

Decoder::Decoder(const ptx::Function& function) {
  for (const ptx::Variable& result : function.results) {
    ++mentions_[result.name];
  }
  for (const ptx::Statement& statement : function.body) {
    for (const ptx::Operand& operand : statement.operands) {
      for (const ptx::Token& token : operand.tokens) {
        mentions_[token.text] += token.is_word() && !token.is("_") ? 1 : 0;
      }
    }
  }
}

Effect Decoder::decode(const ptx::Statement& instruction) const {
  const ptx::Token& opcode = *instruction.opcode;
  if (const std::optional<Operation> operation = meaning_of(opcode, access_opcodes)) {
    return decode_access(instruction, *operation);
  }
  if (opcode.is("cp") && (instruction.has_modifier(".ca") || instruction.has_modifier(".cg"))) {
    return decode_copy(instruction);
  }
  if (is_barrier(instruction)) {
    return BarrierInstruction{is_for_whole_block(instruction)};
  }
  if (aborts(instruction)) {
    return AbortInstruction{};
  }
  if (std::ranges::any_of(instruction.operands, is_address) && !is_among(opcode, hint_opcodes)) {
    return UnknownInstruction{};
  }
  return {};
}

Effect Decoder::decode_access(const ptx::Statement& instruction, Operation operation) const {
  MemoryInstruction access{.operation = operation};
  const ptx::Tokens modifiers = instruction.modifiers;
  for (const ptx::Token& modifier : modifiers) {
    // A .param access is part of a call sequence, and no hook call may be put inside that.
    if (modifier.text.starts_with(".param")) {
      return {};
    }
    if (is_among(modifier, foreign_modifiers)) {
      return UnknownInstruction{};
    }
    access.space = meaning_of(modifier, space_modifiers).value_or(access.space);
    if (!modifier.text.starts_with(".v")) {
      access.lane_bytes += ptx::type_size({&modifier, 1});
    }
  }
  const auto address = std::ranges::find_if(instruction.operands, is_address);
  if (access.lane_bytes == 0 || address == instruction.operands.end() ||
      !read_address(*address, access)) {
    return UnknownInstruction{};
  }
  access.form = form_of(instruction, operation);
  if (operation == Operation::write || access.form == WriteForm::sum) {
    if (address + 1 == instruction.operands.end()) {
      return UnknownInstruction{};
    }
    access.value = address[1].text();
    access.value_type = storable_type(modifiers);
  }
  access.bytes = ptx::type_size(modifiers);
  const bool is_vector_load =
      operation == Operation::read && instruction.operands[0].kind == ptx::Operand::Kind::vector;
  access.used_bytes =
      is_vector_load ? used_lanes(instruction.operands[0]) * access.lane_bytes : access.bytes;
  return access;
}

std::size_t Decoder::used_lanes(const ptx::Operand& destination) const {
  std::size_t lanes = 0;
  std::size_t used = 1;
  for (const ptx::Token& token : destination.tokens) {
    if (token.is_word()) {
      ++lanes;
      used = mentions_.at(token.text) > 1 ? lanes : used;
    }
  }
  return used;
}

}  // namespace warpdiff::detail::device::instrumentation
