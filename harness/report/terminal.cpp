#include "harness/report/terminal.hpp"

#include <unistd.h>

#include <ext/stdio_sync_filebuf.h>
#include <ostream>

#include "core/model/environment.hpp"

namespace warpdiff::detail {

Colour colour_for(std::FILE* stream) {
  const bool is_wanted = environment("NO_COLOR").empty() && environment("TERM") != "dumb";
  return is_wanted && ::isatty(::fileno(stream)) == 1 ? Colour::on : Colour::off;
}

Colour colour_for(const std::ostream& stream) {
  auto* standard = dynamic_cast<__gnu_cxx::stdio_sync_filebuf<char>*>(stream.rdbuf());
  return standard != nullptr ? colour_for(standard->file()) : Colour::off;
}

}  // namespace warpdiff::detail
