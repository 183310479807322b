#include "device/instrument/instructions.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

namespace warpdiff::detail::device::instrumentation {
namespace {

WriteForm form_of(const ptx::Statement& instruction, Operation operation) {
  if (operation != Operation::atomic) {
    return WriteForm::store;
  }
  if (instruction.has_modifier(".add") &&
      instruction.has_any_modifier({".f16", ".f16x2", ".bf16", ".bf16x2", ".f32", ".f64"})) {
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

/// The operands of cp.async are the two addresses, the size, and optionally how much of the source
/// to read. The rest of the destination is filled with zeros.
std::optional<Decoder::Accesses> decode_copy(const ptx::Statement& instruction) {
  const std::vector<ptx::Operand>& operands = instruction.operands;
  const std::size_t policies = instruction.has_modifier(".L2::cache_hint") ? 1 : 0;
  if (operands.size() < 3 + policies) {
    return std::nullopt;
  }
  const std::size_t bytes = constant_of(operands[2]).value_or(0);
  const std::optional<std::size_t> read = constant_of(operands[operands.size() - 1 - policies]);
  MemoryInstruction source{.space = StateSpace::global,
                           .lane_bytes = bytes,
                           .bytes = bytes,
                           .used_bytes = read.value_or(0)};
  MemoryInstruction destination{.operation = Operation::write,
                                .space = StateSpace::shared,
                                .lane_bytes = bytes,
                                .bytes = bytes,
                                .used_bytes = bytes,
                                .form = WriteForm::update};
  if (bytes == 0 || bytes > Write::most_bytes || !read || !read_address(operands[0], destination) ||
      !read_address(operands[1], source)) {
    return std::nullopt;
  }
  return *read == 0 ? std::vector{destination} : std::vector{source, destination};
}

}  // namespace

std::optional<StateSpace> space_named(std::string_view modifier) {
  constexpr auto spaces = std::to_array<std::pair<std::string_view, StateSpace>>({
      {".global", StateSpace::global},
      {".shared", StateSpace::shared},
      {".shared::cta", StateSpace::shared},
      {".local", StateSpace::local},
      {".const", StateSpace::constant},
  });
  const auto* found = std::ranges::find(spaces, modifier, &decltype(spaces)::value_type::first);
  return found != spaces.end() ? std::optional(found->second) : std::nullopt;
}

bool is_barrier(const ptx::Statement& instruction) {
  return instruction.has_opcode("bar") || instruction.has_opcode("barrier");
}

bool is_asynchronous_step(const ptx::Statement& instruction) {
  return instruction.has_opcode("mbarrier") ||
         (instruction.has_opcode("cp") &&
          instruction.has_any_modifier({".bulk", ".wait_group", ".wait_all"})) ||
         (instruction.has_opcode("wgmma") && instruction.has_modifier(".fence"));
}

bool is_for_whole_block(const ptx::Statement& barrier) {
  const std::vector<ptx::Operand>& operands = barrier.operands;
  if (barrier.has_modifier(".red")) {
    return operands.size() == 3 && operands[1].text() == "0";
  }
  return !barrier.has_modifier(".warp") && operands.size() == 1 && operands[0].text() == "0";
}

bool aborts(const ptx::Statement& instruction) {
  return instruction.has_opcode("trap") ||
         (instruction.has_opcode("call") && !instruction.operands.empty() &&
          instruction.operands[0].text() == "__assertfail");
}

void note_ordering(const ptx::Statement& instruction, WriteOrdering& ordering) {
  const ptx::Token& opcode = *instruction.opcode;
  if (is_barrier(instruction) && !instruction.has_modifier(".warp")) {
    ordering.by_other_means |= !is_for_whole_block(instruction);
  } else if (instruction.has_modifier(".sync")) {
    ordering.within_warps = true;
  } else if (opcode.is_any({"membar", "fence", "mbarrier"}) ||
             instruction.has_any_modifier({".acquire", ".release", ".acq_rel"}) ||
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

std::optional<Decoder::Accesses> Decoder::decode(const ptx::Statement& instruction) const {
  const ptx::Token& opcode = *instruction.opcode;
  if (opcode.is_any({"ld", "ldu"})) {
    return decode_access(instruction, Operation::read);
  }
  if (opcode.is_any({"st", "atom", "red"})) {
    return decode_access(instruction, opcode.is("st") ? Operation::write : Operation::atomic);
  }
  if (opcode.is("cp") && instruction.has_any_modifier({".ca", ".cg"})) {
    return decode_copy(instruction);
  }
  // A prefetch takes an address, but no address is invalid for it.
  if (std::ranges::any_of(instruction.operands, is_address) &&
      !opcode.is_any({"prefetch", "prefetchu"})) {
    return std::nullopt;
  }
  return Accesses();
}

std::optional<Decoder::Accesses> Decoder::decode_access(const ptx::Statement& instruction,
                                                        Operation operation) const {
  MemoryInstruction access{.operation = operation};
  const ptx::Tokens modifiers = instruction.modifiers;
  for (const ptx::Token& modifier : modifiers) {
    // A .param access is part of a call sequence, and no hook call may be put inside that.
    if (modifier.text.starts_with(".param")) {
      return Accesses();
    }
    // With these modifiers, the address and type alone do not say which memory is accessed.
    if (modifier.is_any({".async", ".bulk", ".shared::cluster"})) {
      return std::nullopt;
    }
    access.space = space_named(modifier.text).value_or(access.space);
    if (!modifier.text.starts_with(".v")) {
      access.lane_bytes += ptx::type_size({&modifier, 1});
    }
  }
  const auto address = std::ranges::find_if(instruction.operands, is_address);
  if (access.lane_bytes == 0 || address == instruction.operands.end() ||
      !read_address(*address, access)) {
    return std::nullopt;
  }
  access.form = form_of(instruction, operation);
  if (operation == Operation::write || access.form == WriteForm::sum) {
    if (address + 1 == instruction.operands.end()) {
      return std::nullopt;
    }
    access.value = address[1].text();
    access.value_type = storable_type(modifiers);
  }
  access.bytes = ptx::type_size(modifiers);
  const bool is_vector_load =
      operation == Operation::read && instruction.operands[0].kind == ptx::Operand::Kind::vector;
  access.used_bytes =
      is_vector_load ? used_lanes(instruction.operands[0]) * access.lane_bytes : access.bytes;
  return Accesses{std::move(access)};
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
