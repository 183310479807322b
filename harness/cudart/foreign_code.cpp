// Calls into the toolkit from code that the compile step did not see.

#include <dlfcn.h>

#include <map>
#include <span>
#include <string_view>
#include <vector>

#include "core/os/elf/elf_file.hpp"
#include "core/os/loaded_file.hpp"
#include "harness/cudart/host_watch.hpp"
#include "harness/cudart/runtime_call.hpp"

namespace warpdiff::detail::harness {

/// Where a wrapped symbol jumps to. binding/entry_points.cpp defines the array of routes.
struct Route {
  Address target;
  const char* symbol;
};

extern "C" Route warpdiff_first_route[];
extern "C" Route warpdiff_routes_end[];

namespace {

/// A wrapped function that exists twice in the program: as warpdiff's own, and as the toolkit's.
struct RouteChoice {
  Route* route;
  Address own;
  Address real;
};

std::vector<RouteChoice> find_choices() {
  const LoadedFile program = LoadedFile::all().front();
  if (!has_nvcc_kernels(program.path)) {
    return {};
  }
  // The static cudart exports no symbols, so its functions are found in the program's symbol table.
  const ElfFile file(program.path);
  std::map<std::string_view, Address> linked;
  for (const ElfSymbol& symbol : file.symbols()) {
    if (symbol.is_function) {
      linked[symbol.name] = program.bias + symbol.address;
    }
  }
  std::vector<RouteChoice> choices;
  for (Route& route : std::span(+warpdiff_first_route, +warpdiff_routes_end)) {
    const auto found = linked.find(route.symbol);
    const Address real =
        found != linked.end() ? found->second : address_of(dlsym(RTLD_DEFAULT, route.symbol));
    if (real != 0) {
      choices.push_back({&route, route.target, real});
    }
  }
  return choices;
}

}  // namespace

void route_foreign_calls(bool is_observed) {
  static const auto& choices = *new std::vector<RouteChoice>(find_choices());
  for (const RouteChoice& choice : choices) {
    choice.route->target = is_observed ? choice.own : choice.real;
  }
}

/// Stands in for every toolkit function that warpdiff lacks. All the toolkit's libraries return 0
/// for success, so cudaSuccess suits each of them.
extern "C" cudaError_t warpdiff_missing_function(const char* name) {
  return runtime_query(name, [&](const RuntimeCall& call) {
    return call.unsupported(fact::UnsupportedCall::function);
  });
}

/// The code that nvcc makes for <<<>>> calls this first, and skips the launch unless it returns 0.
extern "C" unsigned warpdiff___cudaPushCallConfiguration() {
  runtime_query("<<<>>>", [](const RuntimeCall& call) {
    return call.unsupported(fact::UnsupportedCall::foreign_launch);
  });
  return 1;
}

}  // namespace warpdiff::detail::harness
