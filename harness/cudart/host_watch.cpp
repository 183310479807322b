#include "harness/cudart/host_watch.hpp"

#include <dlfcn.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <map>
#include <new>

#include "core/findings/phrases.hpp"
#include "core/os/elf/elf_file.hpp"
#include "harness/context/memory/host_blocks.hpp"
#include "harness/cudart/host_accesses.hpp"

// Clang declares these only with -fsized-deallocation.
void operator delete(void* memory, std::size_t bytes) noexcept;                      // NOLINT
void operator delete[](void* memory, std::size_t bytes) noexcept;                    // NOLINT
void operator delete(void* memory, std::size_t bytes, std::align_val_t) noexcept;    // NOLINT
void operator delete[](void* memory, std::size_t bytes, std::align_val_t) noexcept;  // NOLINT

namespace warpdiff::detail::harness {

/// Where a wrapped symbol jumps to. binding/entry_points.cpp defines the array of routes.
struct Route {
  Address target;
  const char* symbol;
};

extern "C" Route warpdiff_first_route[];
extern "C" Route warpdiff_routes_end[];

namespace {

/// The bit of an x86 page fault's error code that is set for a write.
constexpr greg_t fault_was_write = 2;

/// Guarded by the ContextLock.
const HostWatch* active_watch = nullptr;

void protect_code(const LoadedFile& library, int protection) {
  const std::size_t within = library.code.begin % emu::page_bytes;
  mprotect(pointer_at(library.code.begin - within), within + library.code.size, protection);
}

/// Maps a scratch copy of one page of device memory, so that the faulting access can be repeated.
void map_stand_in_page(Context& context, Address address) {
  const Address page = address - address % emu::page_bytes;
  context.stand_in_pages.erase(page);
  const emu::Mapping& mapping = context.stand_in_pages[page] =
      emu::Mapping(page, emu::page_bytes, emu::Mapping::Sharing::none);
  if (const Allocation* buffer = context.allocations.holding(mapping.data())) {
    const std::size_t offset = page - buffer->address;
    buffer->bytes.read(offset,
                       {mapping.data(), std::min(emu::page_bytes, buffer->bytes.size() - offset)});
  }
}

/// Reports host code's load or store at a device address, and makes the address accessible.
void report_host_access(Context& context, Address address, bool is_write, const CallSite& site) {
  using fact::BadHostAccess;
  ReportSink& sink = context.sink();
  if (Allocation* const buffer = context.allocations.in_slot_of(address)) {
    if (buffer->view && is_write) {
      // Stores past the end but within the last page began this same overrun. Report it only once.
      buffer->view->take_overrun();
    }
    sink.add(
        bad_host_access(buffer->view ? BadHostAccess::out_of_bounds : BadHostAccess::device_memory,
                        is_write, *buffer, address, site));
  } else {
    sink.add(Diagnostic{.kind = Kind::invalid_pointer,
                        .cause = Cause::host_dereference,
                        .fact = BadHostAccess{.reason = BadHostAccess::no_buffer,
                                              .is_write = is_write,
                                              .former = context.allocations.history(address)},
                        .accesses = {call_at(site)}});
  }
  sink.note_skipped_work();  // A store to the stand-in page never reaches the device.
  map_stand_in_page(context, address);
}

/// Returns the pointer that free or delete should be given. For CUDA's memory, this reports the
/// mistake and returns null, so the memory stays allocated.
void* check_host_free(void* pointer) {
  if (!address_space::contains(address_of(pointer))) {
    forget_host_block(pointer);
    return pointer;
  }
  const RuntimeCall call("free");
  const Allocation* buffer = call.context.allocations.in_slot_of(address_of(pointer));
  if (buffer == nullptr || !call.sink.is_reported()) {
    return pointer;
  }
  call.report({.kind = Kind::invalid_free,
               .fact = fact::BadFree{fact::BadFree::host_free, call.name, buffer->name}});
  return nullptr;
}

/// A wrapped function that exists twice in the program: as warpdiff's own, and as the toolkit's.
struct RouteChoice {
  Route* route;
  Address own;
  Address real;
};

/// Whether warpdiff's stand-ins have taken the place of CUDA's libraries, as in `warpdiff exec`.
bool has_stand_ins() {
  return std::ranges::any_of(LoadedFile::all(), [](const LoadedFile& file) {
    return file.path.find("/warpdiff/libcudart.so") != std::string::npos;
  });
}

/// Whether a library may reach the GPU without warpdiff's knowledge.
bool bypasses_warpdiff(const LoadedFile& library) {
  return base_name(library.path).starts_with("libcudart.") ||
         (has_nvcc_kernels(library.path) &&
          !ElfFile(library.path).undefined_symbols().contains("__wrap___cudaRegisterFatBinary"));
}

std::vector<RouteChoice> find_choices() {
  const LoadedFile program = LoadedFile::all().front();
  if (has_stand_ins() || !has_nvcc_kernels(program.path)) {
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

const std::vector<RouteChoice>& route_choices() {
  static const auto& choices = *new std::vector<RouteChoice>(find_choices());
  return choices;
}

/// The function that a symbol leads to outside observations. Of those that only nvcc's code calls,
/// most stay warpdiff's, since both runtimes must know the kernels. warpdiff's handle of a kernel
/// is its address in host code, which is what cudaLaunchKernel takes.
Address unobserved_target(const RouteChoice& choice) {
  const std::string_view symbol = choice.route->symbol;
  if (symbol.starts_with("__cudaLaunchKernel")) {
    return real_function(symbol.substr(2));
  }
  return symbol.starts_with("__cuda") && symbol != "__cudaInitModule" ? choice.own : choice.real;
}

}  // namespace

void route_foreign_calls(bool is_observed) {
  for (const RouteChoice& choice : route_choices()) {
    choice.route->target = is_observed ? choice.own : unobserved_target(choice);
  }
}

Address real_function(std::string_view symbol) {
  const auto found = std::ranges::find_if(
      route_choices(), [&](const RouteChoice& choice) { return choice.route->symbol == symbol; });
  return found == route_choices().end() ? 0 : found->real;
}

HostWatch::HostWatch(Context& context) : context_(context) {
  if (active_watch != nullptr) {
    return;
  }
  active_watch = this;
  route_foreign_calls(true);
  // The first backtrace loads the unwinder, which a signal handler must not do.
  static_cast<void>(CallSite::here());
  start_handover_thread();
  handler_.emplace(std::array{SIGSEGV}, on_segfault);
  step_handler_.emplace(std::array{SIGTRAP}, on_step);
  context.races.watch_host(true);

  // With the stand-ins, a library's own runtime gives itself away when it calls the driver.
  if (const std::vector<LoadedFile> files = LoadedFile::all(); !has_stand_ins()) {
    std::copy_if(files.begin() + 1, files.end(), std::back_inserter(blocked_), bypasses_warpdiff);
  }
  for (const LoadedFile& library : blocked_) {
    protect_code(library, PROT_READ);
  }
}

HostWatch::~HostWatch() {
  if (active_watch != this) {
    return;
  }
  context_.races.watch_host(false);
  context_.stand_in_pages.clear();
  for (const LoadedFile& library : blocked_) {
    protect_code(library, PROT_READ | PROT_EXEC);
  }
  route_foreign_calls(false);
  active_watch = nullptr;
}

// The handler only collects the facts. An ordinary thread takes the lock and reports them, while
// the faulting thread waits. When the handler returns true, the faulting instruction runs again.
bool HostWatch::on_segfault(const Signal& signal) {
  const auto instruction = static_cast<Address>(signal.registers.gregs[REG_RIP]);
  const Address address = address_of(signal.info.si_addr);
  const bool is_call = address == instruction;
  const bool was_sent = signal.info.si_code <= 0;
  const bool is_protected = signal.info.si_code == SEGV_ACCERR;
  if (was_sent || (!is_protected && (is_call || !address_space::contains(address)))) {
    return false;
  }
  const bool is_write = (signal.registers.gregs[REG_ERR] & fault_was_write) != 0;
  const CallSite site = CallSite::interrupted_at(instruction);
  const std::thread::id thread = std::this_thread::get_id();
  bool is_handled = true;
  GuardedAccess guarded = GuardedAccess::is_not_guarded;
  hand_over([&] {
    const ContextLock lock(thread);
    Context& context = lock.context;
    prepare_for_host_access(lock, thread);
    Allocation* const buffer = context.allocations.in_slot_of(address);
    if (active_watch == nullptr) {
      return;  // The observation has just ended, so the repeated fault goes to another handler.
    }
    if (is_call) {
      is_handled = active_watch->unblock_library(context.sink(), instruction, site);
      return;
    }
    const bool is_in_view =
        buffer != nullptr && buffer->view && buffer->view->range().contains(address);
    if (is_in_view && buffer->view->is_saved()) {
      // A launch unmaps the buffer's host view, and restores the view before it releases the lock.
      // So the fault comes from a callback of that launch.
      buffer->view->restore(buffer->bytes, buffer->defined);
      return;
    }
    guarded = check_guarded_access(context, thread, address, is_write, site);
    if (guarded == GuardedAccess::is_not_guarded) {
      is_handled = address_space::contains(address);
      if (is_handled) {
        report_host_access(context, address, is_write, site);
      }
    }
  });
  if (guarded == GuardedAccess::may_take_one_step) {
    take_one_step(signal);
  }
  return is_handled;
}

bool HostWatch::unblock_library(ReportSink& sink, Address instruction, const CallSite& site) const {
  const auto library = std::ranges::find_if(
      blocked_, [&](const LoadedFile& file) { return file.code.contains(instruction); });
  if (library == blocked_.end()) {
    return false;
  }
  protect_code(*library, PROT_READ | PROT_EXEC);
  sink.note_skipped_work();
  sink.add(Diagnostic{.kind = Kind::unsupported,
                      .severity = Severity::warning,
                      .fact = fact::UnsupportedCall{fact::UnsupportedCall::foreign_library, "",
                                                    std::string(base_name(library->path))},
                      .accesses = {call_at(site)}});
  return true;
}

// The linker's --wrap option sends the program's calls of malloc, free, new and delete to
// these functions. tools/cmake/runtime_names.cmake lists the same symbols.
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*,readability-identifier-naming)
extern "C" {

void __wrap_free(void* memory) noexcept {
  std::free(check_host_free(memory));
}

void* __wrap_realloc(void* memory, std::size_t bytes) noexcept {
  return note_host_block(std::realloc(check_host_free(memory), bytes), bytes);
}

void* __wrap_malloc(std::size_t bytes) noexcept {
  return note_host_block(std::malloc(bytes), bytes);
}

void* __wrap_calloc(std::size_t count, std::size_t bytes) noexcept {
  return note_host_block(std::calloc(count, bytes), count * bytes);
}

ssize_t __wrap_getdelim(char** line, std::size_t* bytes, int end, std::FILE* file) {
  forget_host_block(*line);
  return getdelim(line, bytes, end, file);
}

ssize_t __wrap___getdelim(char** line, std::size_t* bytes, int end, std::FILE* file) {
  return __wrap_getdelim(line, bytes, end, file);
}

ssize_t __wrap_getline(char** line, std::size_t* bytes, std::FILE* file) {
  return __wrap_getdelim(line, bytes, '\n', file);
}

void* __wrap__Znwm(std::size_t bytes) {
  return note_host_block(::operator new(bytes), bytes);
}

void* __wrap__Znam(std::size_t bytes) {
  return note_host_block(::operator new[](bytes), bytes);
}

// Wraps one overload of operator delete, and the same overload of operator delete[]. `mangled` is
// the end of their symbols, which encodes the parameters.
#define WARPDIFF_WRAP_DELETE(mangled, arguments, ...) \
  void __wrap__Zdl##mangled(__VA_ARGS__) noexcept {   \
    ::operator delete arguments;                      \
  }                                                   \
  void __wrap__Zda##mangled(__VA_ARGS__) noexcept {   \
    ::operator delete[] arguments;                    \
  }
WARPDIFF_WRAP_DELETE(Pv, (check_host_free(memory)), void* memory)
WARPDIFF_WRAP_DELETE(Pvm, (check_host_free(memory), bytes), void* memory, std::size_t bytes)
WARPDIFF_WRAP_DELETE(PvSt11align_val_t, (check_host_free(memory), alignment), void* memory,
                     std::align_val_t alignment)
WARPDIFF_WRAP_DELETE(PvmSt11align_val_t, (check_host_free(memory), bytes, alignment), void* memory,
                     std::size_t bytes, std::align_val_t alignment)
#undef WARPDIFF_WRAP_DELETE

}  // extern "C"
// NOLINTEND(bugprone-reserved-identifier,cert-dcl*,readability-identifier-naming)

}  // namespace warpdiff::detail::harness
