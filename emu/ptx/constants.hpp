#pragma once

// PTX's constant expressions, in operands and in the initialisers of variables.

#include <cstdint>
#include <functional>
#include <string_view>

#include "core/ptx/tokens.hpp"
#include "emu/ptx/arithmetic/arithmetic.hpp"

namespace warpdiff::detail::emu {

using SymbolAddress = std::function<std::uint64_t(std::string_view name)>;

/// The bits of an expression as a value of a type. Throws Error if it is not a constant expression.
std::uint64_t constant_bits(ptx::Tokens expression, ValueType type,
                            const SymbolAddress& symbol_address);

/// The last type among an instruction's modifiers or a declaration's specifiers, without any vector
/// size. Throws Error if there is none.
ValueType scalar_type_of(ptx::Tokens specifiers);

/// The number after .align in a declaration, or else the size of its type.
std::size_t alignment_of(ptx::Tokens declaration);

}  // namespace warpdiff::detail::emu
