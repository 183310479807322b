#include "core/os/spawner.hpp"

#include <system_error>

namespace warpdiff::detail {
namespace {

void check_spawn(int error) {
  if (error != 0) {
    throw std::system_error(error, std::generic_category());
  }
}

}  // namespace

Spawner::Spawner() {
  check_spawn(::posix_spawn_file_actions_init(&actions_));
}

Spawner::~Spawner() {
  ::posix_spawn_file_actions_destroy(&actions_);
}

void Spawner::enter(const std::filesystem::path& folder) {
  check_spawn(::posix_spawn_file_actions_addchdir_np(&actions_, folder.c_str()));
}

void Spawner::connect(int standard_stream, int descriptor) {
  check_spawn(::posix_spawn_file_actions_adddup2(&actions_, descriptor, standard_stream));
}

void Spawner::close_all_but_standard_streams() {
  check_spawn(::posix_spawn_file_actions_addclosefrom_np(&actions_, STDERR_FILENO + 1));
}

pid_t Spawner::start(Arguments command, char* const* variables) const {
  const std::vector<char*> words = argument_pointers(command);
  pid_t child = 0;
  check_spawn(::posix_spawnp(&child, words.front(), &actions_, nullptr, words.data(), variables));
  return child;
}

}  // namespace warpdiff::detail
