#include "emu/source/tracer.hpp"

#include <fstream>
#include <string>

namespace warpdiff::detail {

bool debugger_is_attached() {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "TracerPid:") {
  }
  if (!(status >> word) || word == "0") {
    return false;
  }
  std::string tracer;
  std::getline(std::ifstream("/proc/" + word + "/comm"), tracer);
  return tracer.find("gdb") != std::string::npos;
}

}  // namespace warpdiff::detail
