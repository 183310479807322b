#include "emu/engine/printf.hpp"

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "emu/engine/worker.hpp"

namespace warpdiff::detail::emu {
namespace {

/// One conversion, such as `%-8.3f`, in which each `*` has been replaced by its argument.
struct Conversion {
  std::string text;
  std::size_t width = 0;
  std::optional<std::size_t> precision;
};

Conversion read_conversion(std::string_view written, PrintfArguments& arguments, Printed& printed) {
  Conversion conversion;
  std::string& text = conversion.text;
  for (const char letter : written) {
    if (letter != '*') {
      text += letter;
      continue;
    }
    ++printed.arguments;
    const auto number = static_cast<std::int32_t>(arguments.next_integer(sizeof(int)));
    // A negative precision counts as none.
    if (text.back() == '.' && number < 0) {
      text.pop_back();
    } else {
      text += std::to_string(number);
    }
  }
  const auto number_at = [&](std::size_t at) { return std::strtoull(&text[at], nullptr, 10); };
  conversion.width = number_at(text.find_first_not_of("%#-+ 0"));
  if (const std::size_t dot = text.find('.'); dot != std::string::npos) {
    conversion.precision = number_at(dot + 1);
  }
  return conversion;
}

template <class Value>
std::string with_libc(const Conversion& conversion, Value value) {
  std::string text(std::max(std::snprintf(nullptr, 0, conversion.text.c_str(), value), 0), '\0');
  static_cast<void>(std::snprintf(text.data(), text.size() + 1, conversion.text.c_str(), value));
  return text;
}

std::string convert(const Conversion& conversion, PrintfArguments& arguments) {
  const char letter = conversion.text.back();
  if (std::string_view("aAeEfFgG").find(letter) != std::string_view::npos) {
    return with_libc(conversion, arguments.next_double());
  }
  const bool is_wide = conversion.text.find_first_of("ljztsp") != std::string::npos;
  const std::uint64_t word = arguments.next_integer(is_wide ? sizeof(std::uint64_t) : sizeof(int));
  if (letter != 's') {
    return with_libc(conversion, word);
  }
  const std::size_t most = conversion.precision.value_or(std::string::npos);
  Conversion narrow = conversion;
  std::erase(narrow.text, 'l');
  return with_libc(narrow, word == 0 ? "(null)" : arguments.text_at(word, most).c_str());
}

}  // namespace

Printed format_printf(std::string_view format, PrintfArguments& arguments) {
  Printed printed;
  while (!format.empty() && printed.text.size() <= PrintLog::most_bytes) {
    const std::size_t start = std::min(format.find('%'), format.size());
    printed.text += format.substr(0, start);
    const std::size_t last = format.find_first_not_of("#-+ 0123456789.*hljzt", start + 1);
    if (last == std::string_view::npos) {
      break;
    }
    const std::string_view written = format.substr(start, last + 1 - start);
    format.remove_prefix(last + 1);
    if (written.back() == 'n') {
      return {.refused = Feature::printf_count};
    }
    if (std::string_view("aAcdeEfFgGiopsuxX").find(written.back()) == std::string_view::npos) {
      printed.text += written.back() == '%' ? "%" : written;
      continue;
    }
    const Conversion conversion = read_conversion(written, arguments, printed);
    // Refuse huge fields, since a time-out cannot interrupt libc while it writes the padding.
    const std::size_t digits = written.back() == 's' ? 0 : conversion.precision.value_or(0);
    if (std::max(conversion.width, digits) > PrintLog::most_bytes) {
      return {.refused = Feature::printf_wide_field};
    }
    printed.text += convert(conversion, arguments);
    ++printed.arguments;
  }
  printed.text.resize(std::min(printed.text.size(), PrintLog::most_bytes));
  return printed;
}

}  // namespace warpdiff::detail::emu
