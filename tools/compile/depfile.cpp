// Reads and writes the Make rules that list the files which a compilation read.

#include <utility>
#include <vector>

#include "core/os/files.hpp"
#include "tools/compile/passes.hpp"

namespace warpdiff::detail::tools {
namespace {

namespace fs = std::filesystem;

std::string escaped_for_make(std::string_view path) {
  std::string escaped;
  for (const char c : path) {
    if (c == ' ' || c == '\t' || c == '#') {
      escaped += '\\';
    } else if (c == '$') {
      escaped += '$';
    }
    escaped += c;
  }
  return escaped;
}

std::vector<fs::path> depfiles_in(const fs::path& folder) {
  std::vector<fs::path> paths(fs::directory_iterator(folder), {});
  std::erase_if(paths, [](const fs::path& path) { return path.extension() != ".d"; });
  return paths;
}

}  // namespace

std::set<std::string> parse_depfile(std::string_view text) {
  std::set<std::string> paths;
  std::string path;
  for (std::size_t index = text.find(':') + 1; index < text.size(); ++index) {
    const std::string_view rest = text.substr(index);
    if (rest.starts_with("\\ ") || rest.starts_with("\\\t") || rest.starts_with("\\#") ||
        rest.starts_with("$$")) {
      path += text[++index];
    } else if (rest.front() == ' ' || rest.front() == '\n' || rest.starts_with("\\\n")) {
      paths.insert(std::exchange(path, {}));
    } else {
      path += rest.front();
    }
  }
  paths.insert(path);
  paths.erase("");
  return paths;
}

std::string format_depfile(const std::filesystem::path& target,
                           const std::set<std::string>& prerequisites) {
  std::string text = escaped_for_make(target.string()) + ":";
  for (const std::string& path : prerequisites) {
    text += " \\\n  " + escaped_for_make(path);
  }
  return text + "\n";
}

void remove_depfiles(const CompileTask& task) {
  for (const fs::path& path : depfiles_in(task.folder)) {
    fs::remove(path);
  }
}

void write_depfile(const CompileTask& task) {
  const Arguments& options_files = task.settings.options.options_files;
  std::set<std::string> inputs(options_files.begin(), options_files.end());
  for (const fs::path& path : depfiles_in(task.folder)) {
    inputs.merge(parse_depfile(read_text(path)));
  }
  std::erase_if(inputs, [](const std::string& path) { return !path.starts_with('/'); });
  write_text(
      task.folder / output::depfile,
      format_depfile(task.folder / (task.is_part ? output::part : output::host_object), inputs));
}

}  // namespace warpdiff::detail::tools
