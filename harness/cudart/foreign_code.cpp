#include "harness/cudart/foreign_code.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include <map>
#include <span>
#include <string_view>
#include <vector>

#include "core/os/elf/elf_file.hpp"
#include "core/os/loaded_file.hpp"
#include "harness/cudart/runtime_call.hpp"

namespace warpdiff::detail {

/// Where a wrapped symbol leads, as binding/entry_points.cpp lays it out.
struct Route {
  Address target;
  const char* symbol;
};

extern "C" Route warpdiff_first_route[];
extern "C" Route warpdiff_routes_end[];

namespace {

/// A route to a function of which the program has the toolkit's own too.
struct Fork {
  Route* route;
  Address own;
  Address real;
};

void steer(const std::vector<Fork>& forks, Address Fork::*way) {
  for (const Fork& fork : forks) {
    fork.route->target = fork.*way;
  }
}

std::vector<Fork> find_forks() {
  const LoadedFile program = LoadedFile::all().front();
  if (!has_nvcc_kernels(program.path)) {
    return {};
  }
  // The static cudart exports nothing.
  const ElfFile file(program.path);
  std::map<std::string_view, Address> linked;
  for (const ElfSymbol& symbol : file.symbols()) {
    if (symbol.is_function) {
      linked[symbol.name] = program.bias + symbol.address;
    }
  }
  std::vector<Fork> forks;
  for (Route& route : std::span(+warpdiff_first_route, +warpdiff_routes_end)) {
    const auto found = linked.find(route.symbol);
    const Address real =
        found != linked.end() ? found->second : address_of(dlsym(RTLD_DEFAULT, route.symbol));
    if (real != 0) {
      forks.push_back({&route, route.target, real});
    }
  }
  steer(forks, &Fork::real);
  return forks;
}

const std::vector<Fork>& forks() {
  static const auto& all = *new std::vector<Fork>(find_forks());
  return all;
}

/// The program's own static constructors may call the runtime.
[[maybe_unused]] const std::vector<Fork>& forks_at_start = forks();

}  // namespace

ForeignCallCapture::ForeignCallCapture() {
  steer(forks(), &Fork::own);
}

ForeignCallCapture::~ForeignCallCapture() {
  steer(forks(), &Fork::real);
}

/// All of the toolkit's libraries give 0 for success.
extern "C" cudaError_t warpdiff_missing_function(const char* name) {
  return runtime_query(
      name, [&](const RuntimeCall& call) { return call.unsupported(fmt::format("`{}`", name)); });
}

/// nvcc's <<<>>> calls the kernel's stub only if this gives 0.
extern "C" unsigned warpdiff___cudaPushCallConfiguration() {
  runtime_query("<<<>>>", [](const RuntimeCall& call) {
    return call.unsupported("a launch from an object that nvcc built");
  });
  return 1;
}

}  // namespace warpdiff::detail
