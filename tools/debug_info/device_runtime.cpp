#include "tools/debug_info/device_runtime.hpp"

#include <map>
#include <string_view>

namespace warpdiff::detail {

bool is_in_device_runtime(const ptx::Function* function) {
  return function->name.starts_with("__cudaCDP");
}

std::string with_device_runtime_stubs(const std::string& program) {
  const ptx::Module module(program);
  // Where the `.extern` of each declaration is, and where its `;` is. The last comes first.
  std::map<std::size_t, std::size_t, std::greater<>> declarations;
  for (const auto& [name, function] : module.functions()) {
    if (!function.is_defined && is_in_device_runtime(&function)) {
      const std::size_t begin = function.header.front().text.data() - program.data();
      declarations[begin] = program.find(';', begin);
    }
  }
  std::string result = program;
  for (const auto& [begin, end] : declarations) {
    result.replace(end, 1, "\n{\n\ttrap;\n}");
    result.erase(begin, std::string_view(".extern").size());
  }
  return result;
}

}  // namespace warpdiff::detail
