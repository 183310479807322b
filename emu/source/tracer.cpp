#include "emu/source/tracer.hpp"

#include <elf.h>

#include <cstring>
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

Bytes without_symbols(Bytes image) {
  Elf64_Ehdr file{};
  std::memcpy(&file, image.data(), sizeof file);
  for (std::size_t index = 0; index < file.e_shnum; ++index) {
    std::uint8_t* const header = &image.at(file.e_shoff + index * file.e_shentsize);
    Elf64_Shdr section{};
    std::memcpy(&section, header, sizeof section);
    if ((section.sh_flags & SHF_ALLOC) == 0 && index != file.e_shstrndx) {
      std::memset(header, 0, sizeof section);
    }
  }
  return image;
}

}  // namespace warpdiff::detail
