#include "emu/source/loaded_image.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <map>
#include <mutex>
#include <string>
#include <system_error>
#include <utility>

#include <warpdiff/error.hpp>

namespace warpdiff::detail::emu {
namespace {

/// Makes a file in memory that holds the bytes.
FileDescriptor file_holding(ByteView bytes) {
  try {
    FileDescriptor file(check_system(memfd_create("warpdiff-image", MFD_CLOEXEC), "memfd_create"));
    write_all(file, bytes);
    return file;
  } catch (const std::system_error& error) {
    throw Error("warpdiff: cannot unpack the emulator image: " + error.code().message());
  }
}

/// The path has the process's number in place of "self", so that a debugger can open it too.
std::string path_of(const FileDescriptor& file) {
  return fmt::format("/proc/{}/fd/{}", getpid(), file.get());
}

}  // namespace

const LoadedImage& LoadedImage::of(const Build& build) {
  static std::mutex mutex;
  static auto& images = *new std::map<const Build*, LoadedImage>;
  const std::scoped_lock lock(mutex);
  return images.try_emplace(&build, build).first->second;
}

LoadedImage::LoadedImage(const Build& build)
    : build_(build), loaded_from_(file_holding(build.emulator)) {
  ElfFile elf(path_of(loaded_from_));
  // Breakpoints are for the debug build's image, so a debugger must not see into the others.
  if (build.mode != BuildMode::debug && debugger_is_attached()) {
    loaded_from_ = file_holding(without_symbols(build.emulator));
  }
  const std::string path = path_of(loaded_from_);
  if (dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL) == nullptr) {
    const std::string cause = dlerror();  // NOLINT(concurrency-mt-unsafe): per thread in glibc
    throw Error("warpdiff: cannot load the emulator image: " + cause);
  }
  const std::vector<LoadedFile> files = LoadedFile::all();
  file_ = files.at(std::ranges::find(files, path, &LoadedFile::path) - files.begin());
  code_ = elf.section(".text").value_or(AddressRange{});
  code_.begin = loaded(code_.begin);
  symbolizer_.emplace(std::move(elf));
  for (const Variable& variable : build.variables) {
    Contents& bytes = initial_bytes_.emplace_back(variable.size, poison_byte);
    if (variable.writable && variable.emulator_address != 0) {
      bytes.write(0, {pointer_at(loaded(variable.emulator_address)), variable.size});
    }
  }
}

std::vector<Frame> LoadedImage::frames_at(CodeAddress site) const {
  return code_.contains(site - 1) ? symbolizer_->frames_at(linked(site)) : std::vector<Frame>{};
}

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

}  // namespace warpdiff::detail::emu
