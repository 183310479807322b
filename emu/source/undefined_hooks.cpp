// The hooks that code built with -fsanitize=undefined calls when a check fails. The compile step
// renames each __ubsan_handle_* function to warpdiff_hook_ubsan_*. The structs are UBSan's ABI.

#include <bit>
#include <string_view>

#include "emu/source/access.hpp"

namespace warpdiff::detail::emu {
namespace {

struct SourceLocation {
  const char* file;
  std::uint32_t line;
  std::uint32_t column;
};

struct TypeDescriptor {
  std::uint16_t kind;
  /// For an integer, log2(bits) * 2 + is_signed; for a float, its bits.
  std::uint16_t info;
  /// The first character of the type's name, which is in quotes.
  char name;
};

enum class TypeUse : std::uint8_t { load = 0, store = 1, member_access = 3 };

struct TypeMismatchData {
  SourceLocation location;
  const TypeDescriptor* type;
  std::uint8_t log_alignment;
  TypeUse use;
};

struct OneTypeData {
  SourceLocation location;
  const TypeDescriptor* type;
};

struct TwoTypeData {
  SourceLocation location;
  const TypeDescriptor* first;
  const TypeDescriptor* second;
};

/// An operand's bits if they fit in 64, and otherwise the address of the operand.
using Value = std::uint64_t;

IntegerType integer_type(const TypeDescriptor& type) {
  return {1 << (type.info >> 1), (type.info & 1) != 0};
}

std::int64_t integer_value(const TypeDescriptor& descriptor, Value value) {
  const IntegerType type = integer_type(descriptor);
  return type.bits > 64 ? *pointer_at<std::int64_t>(value) : type.truncate(value);
}

double float_value(const TypeDescriptor& type, Value value) {
  if (type.info == 32) {
    return std::bit_cast<float>(static_cast<std::uint32_t>(value));
  }
  return type.info == 64 ? std::bit_cast<double>(value)
                         : static_cast<double>(*pointer_at<long double>(value));
}

std::string_view type_name(const TypeDescriptor& type) {
  const std::string_view quoted = &type.name;
  return quoted.substr(1, quoted.size() - 2);
}

const Subscript* find_subscript(const Build& build, const SourceLocation& location) {
  for (const Subscript& subscript : build.subscripts) {
    if (subscript.line == static_cast<int>(location.line) &&
        subscript.column == static_cast<int>(location.column) && subscript.file == location.file) {
      return &subscript;
    }
  }
  return nullptr;
}

using Form = UndefinedArithmetic::Form;

void notify(CodeAddress site, const UndefinedArithmetic& arithmetic) {
  running_block->worker().notify(&Observer::on_arithmetic, *running_thread, site, arithmetic);
}

void notify_binary(CodeAddress site, Form form, const TypeDescriptor& type, char symbol, Value left,
                   Value right) {
  notify(site,
         {form, integer_type(type), symbol, integer_value(type, left), integer_value(type, right)});
}

}  // namespace

extern "C" {

/// Called for a pointer that is misaligned, or that lies outside the object it was derived from.
void warpdiff_hook_ubsan_type_mismatch_v1(const TypeMismatchData* data, Address address) {
  Thread& thread = *running_thread;
  const CodeAddress site = WARPDIFF_CALL_SITE();
  Attempt attempt{.address = address};
  if (data->use == TypeUse::load || data->use == TypeUse::store) {
    attempt.operation = data->use == TypeUse::store ? Operation::write : Operation::read;
  }
  const std::size_t alignment = std::size_t{1} << data->log_alignment;
  FiberWorker& worker = block_of(thread).worker();
  const bool is_reference =
      attempt.operation == Operation::execute && data->use != TypeUse::member_access;
  if (address % alignment == 0) {
    if (!is_reference && thread.stack.contains(address)) {
      fail(site, fault::OutsideLocal{attempt});
    }
    return;
  }
  // nvcc aligns locals and constants differently from g++, so their alignment is not checked.
  if (thread.stack.contains(address) || worker.source.image.contains(address)) {
    return;
  }
  if (attempt.operation == Operation::execute) {
    // GCC omits this check from the next access, so leave the fault for that access to raise.
    thread.misaligned = {address, alignment};
    thread.needs_full_reset = true;
    block_of(thread).request_pre_access_work();
  } else {
    locate(thread, site, attempt, alignment);
  }
}

void warpdiff_hook_ubsan_out_of_bounds(const TwoTypeData* data, Value index) {
  Thread& thread = *running_thread;
  FiberWorker& worker = block_of(thread).worker();
  const Subscript* subscript = find_subscript(*worker.run.job.build, data->location);
  fault::OutsideArray overrun{.type = type_name(*data->first),
                              .index = integer_value(*data->second, index)};
  // A struct that ends in an array of one element is the old way to write a flexible array.
  if (overrun.index > 0 && overrun.type.find('[') != std::string::npos &&
      overrun.type.find('[') == overrun.type.find("[1]")) {
    return;
  }
  if (subscript != nullptr) {
    overrun.name = subscript->array;
  }
  if (subscript == nullptr || !subscript->shared) {
    fail(WARPDIFF_CALL_SITE(), overrun);
  }
  // Leave the fault for the hook of the access itself, which knows the address and the operation.
  if (subscript->dimension != 0) {
    worker.row_overrun = overrun;
    block_of(thread).request_pre_access_work();
  }
}

void warpdiff_hook_ubsan_add_overflow(const OneTypeData* data, Value left, Value right) {
  notify_binary(WARPDIFF_CALL_SITE(), Form::overflow, *data->type, '+', left, right);
}

void warpdiff_hook_ubsan_sub_overflow(const OneTypeData* data, Value left, Value right) {
  notify_binary(WARPDIFF_CALL_SITE(), Form::overflow, *data->type, '-', left, right);
}

void warpdiff_hook_ubsan_mul_overflow(const OneTypeData* data, Value left, Value right) {
  notify_binary(WARPDIFF_CALL_SITE(), Form::overflow, *data->type, '*', left, right);
}

void warpdiff_hook_ubsan_negate_overflow(const OneTypeData* data, Value operand) {
  notify(WARPDIFF_CALL_SITE(),
         {Form::overflow, integer_type(*data->type), '-', 0, integer_value(*data->type, operand)});
}

void warpdiff_hook_ubsan_shift_out_of_bounds(const TwoTypeData* data, Value left, Value right) {
  notify(WARPDIFF_CALL_SITE(),
         {Form::shift, integer_type(*data->first), 0, integer_value(*data->first, left),
          integer_value(*data->second, right)});
}

void warpdiff_hook_ubsan_float_cast_overflow(const TwoTypeData* data, Value from) {
  notify(WARPDIFF_CALL_SITE(), {.form = Form::float_conversion,
                                .type = integer_type(*data->second),
                                .value = float_value(*data->first, from)});
}

void warpdiff_hook_ubsan_missing_return(const SourceLocation* /*function*/) {
  fail(WARPDIFF_CALL_SITE(), fact::MissingReturn{});
}

/// This hook must not return, since the division that follows would trap.
void warpdiff_hook_ubsan_divrem_overflow(const OneTypeData* data, Value left, Value right) {
  notify_binary(WARPDIFF_CALL_SITE(), Form::division, *data->type, 0, left, right);
  running_block->end_early(*running_thread);
}

}  // extern "C"

}  // namespace warpdiff::detail::emu
