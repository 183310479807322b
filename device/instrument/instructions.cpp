#include "device/instrument/instructions.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>

#include "core/ptx/declarations.hpp"

namespace warpdiff::detail::instrumentation {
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

/// These take an address, but no address is wrong for them.
constexpr auto hint_opcodes = std::to_array<std::string_view>({"prefetch", "prefetchu"});
/// With these, an access reaches other memory than its address and type say.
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

bool has_modifier(const ptx::Statement& instruction, std::span<const std::string_view> spellings) {
  return std::ranges::any_of(modifiers_of(instruction),
                             [&](const ptx::Token& token) { return is_among(token, spellings); });
}

bool has_modifier(const ptx::Statement& instruction, std::string_view spelling) {
  return has_modifier(instruction, std::span(&spelling, 1));
}

bool is_barrier(const ptx::Statement& instruction) {
  return instruction.opcode->is("bar") || instruction.opcode->is("barrier");
}

/// That is barrier 0, with no count of threads.
bool is_for_whole_block(const ptx::Statement& barrier) {
  const std::vector<ptx::Tokens>& operands = barrier.operands;
  if (has_modifier(barrier, ".red")) {
    return operands.size() == 3 && text_of(operands[1]) == "0";
  }
  return !has_modifier(barrier, ".warp") && operands.size() == 1 && text_of(operands[0]) == "0";
}

WriteForm form_of(const ptx::Statement& instruction, Operation operation) {
  if (operation != Operation::atomic) {
    return WriteForm::store;
  }
  if (has_modifier(instruction, ".add") && has_modifier(instruction, float_types)) {
    return WriteForm::sum;
  }
  return has_modifier(instruction, ".cas") ? WriteForm::swap : WriteForm::update;
}

/// Such as `.v2.f32`. The 16-bit floats can be stored only as bits.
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

bool is_address(ptx::Tokens operand) {
  return operand.size() > 2 && operand.front().is("[") && operand.back().is("]");
}

bool aborts(const ptx::Statement& instruction) {
  return instruction.opcode->is("trap") ||
         (instruction.opcode->is("call") && !instruction.operands.empty() &&
          instruction.operands[0].front().is("__assertfail"));
}

/// Reads `[base]`, `[base+constant]` or `[constant]`. False for any other form.
bool read_address(ptx::Tokens operand, MemoryInstruction& access) {
  ptx::Tokens rest = operand.subspan(1, operand.size() - 2);
  if (rest.front().is_word()) {
    access.base = rest.front().text;
    rest = rest.subspan(1);
    access.displacement = "0";
    if (!rest.empty() && !rest.front().is("+") && !rest.front().is("-")) {
      return false;
    }
  }
  access.displacement += text_of(rest);
  return std::ranges::none_of(rest, &ptx::Token::is_word);
}

std::optional<std::size_t> constant_of(ptx::Tokens operand) {
  const std::string_view text = text_of(operand);
  std::size_t value = 0;
  const char* const end = text.data() + text.size();
  return std::from_chars(text.data(), end, value).ptr == end ? std::optional(value) : std::nullopt;
}

/// Its operands are the two addresses, the size, and perhaps how much of that is read.
Instruction decode_copy(const ptx::Statement& instruction) {
  const std::vector<ptx::Tokens>& operands = instruction.operands;
  const std::size_t policies = has_modifier(instruction, ".L2::cache_hint") ? 1 : 0;
  if (operands.size() < 3 + policies || !is_address(operands[0]) || !is_address(operands[1])) {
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

ptx::Tokens modifiers_of(const ptx::Statement& instruction) {
  const ptx::Token* end = instruction.operands.empty()
                              ? instruction.tokens.data() + instruction.tokens.size()
                              : instruction.operands.front().data();
  return {instruction.opcode + 1, end};
}

void note_ordering(const ptx::Statement& instruction, WriteOrdering& ordering) {
  const ptx::Token& opcode = *instruction.opcode;
  if (is_barrier(instruction) && !has_modifier(instruction, ".warp")) {
    ordering.by_other_means |= !is_for_whole_block(instruction);
  } else if (has_modifier(instruction, ".sync")) {
    ordering.within_warps = true;
  } else if (opcode.is("membar") || opcode.is("fence") ||
             has_modifier(instruction, ordering_modifiers) ||
             (opcode.is("st") && has_modifier(instruction, ".relaxed"))) {
    ordering.by_other_means = true;
  }
}

Decoder::Decoder(const ptx::Function& function) {
  for (const ptx::Variable& result : function.results) {
    ++mentions_[result.name];
  }
  for (const ptx::Statement& statement : function.body) {
    for (const ptx::Tokens operand : statement.operands) {
      for (const ptx::Token& token : operand) {
        mentions_[token.text] += token.is_word() && !token.is("_") ? 1 : 0;
      }
    }
  }
}

Instruction Decoder::decode(const ptx::Statement& instruction) const {
  const ptx::Token& opcode = *instruction.opcode;
  if (const std::optional<Operation> operation = meaning_of(opcode, access_opcodes)) {
    return decode_access(instruction, *operation);
  }
  if (opcode.is("cp") && (has_modifier(instruction, ".ca") || has_modifier(instruction, ".cg"))) {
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

Instruction Decoder::decode_access(const ptx::Statement& instruction, Operation operation) const {
  MemoryInstruction access{.operation = operation};
  const ptx::Tokens modifiers = modifiers_of(instruction);
  for (const ptx::Token& modifier : modifiers) {
    // Parameters are the calling convention, and no call may come between them and theirs.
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
    access.value = text_of(address[1]);
    access.value_type = storable_type(modifiers);
  }
  access.bytes = ptx::type_size(modifiers);
  const bool is_vector_load =
      operation == Operation::read && instruction.operands[0].front().is("{");
  access.used_bytes =
      is_vector_load ? used_lanes(instruction.operands[0]) * access.lane_bytes : access.bytes;
  return access;
}

std::size_t Decoder::used_lanes(ptx::Tokens destination) const {
  std::size_t lanes = 0;
  std::size_t used = 1;
  for (const ptx::Token& token : destination) {
    if (token.is_word()) {
      ++lanes;
      used = mentions_.at(token.text) > 1 ? lanes : used;
    }
  }
  return used;
}

}  // namespace warpdiff::detail::instrumentation
