#include "harness/cudart/host_watch.hpp"

#include <dlfcn.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <algorithm>

#include "core/findings/phrases.hpp"
#include "core/os/elf/elf_file.hpp"
#include "harness/cudart/memory/allocations.hpp"
#include "harness/cudart/memory/host_accesses.hpp"

namespace warpdiff::detail {
namespace {

/// In the code that the processor gives for a page fault.
constexpr greg_t fault_was_write = 2;

HostWatch* active_watch = nullptr;

void protect_code(const LoadedFile& library, int protection) {
  const std::size_t within = library.code.begin % page_bytes;
  mprotect(pointer_at(library.code.begin - within), within + library.code.size, protection);
}

/// The allocation that free() was given, if the fault is its read of the size before a block.
const Allocation* freed_by_libc(Address address, Address instruction) {
  const Allocation* buffer = allocation_at(address);
  Dl_info file{};
  const bool is_in_libc = dladdr(pointer_at(instruction), &file) != 0 &&
                          base_name(file.dli_fname).starts_with("libc.so");
  return is_in_libc && buffer != nullptr && address == buffer->address - sizeof(std::size_t)
             ? buffer
             : nullptr;
}

/// Makes the page before an allocation pass for a block that glibc mapped by itself. free() then
/// unmaps just that page, where it would abort.
void disguise_as_mapped_block(Address allocation) {
  constexpr std::size_t header_bytes = 2 * sizeof(std::size_t);
  constexpr std::size_t is_mapped_flag = 2;
  auto* header = pointer_at<std::size_t>(allocation - header_bytes);
  header[0] = page_bytes - header_bytes;
  header[1] = header_bytes | is_mapped_flag;
}

}  // namespace

HostWatch::HostWatch() {
  const auto turn = device_turn();  // A launch has handlers of its own in place.
  if (active_watch != nullptr) {
    return;
  }
  active_watch = this;
  capture_.emplace();
  struct sigaction action {};
  action.sa_sigaction = handle_fault;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGSEGV, &action, &replaced_);

  const std::vector<LoadedFile> files = LoadedFile::all();
  std::copy_if(
      files.begin() + 1, files.end(), std::back_inserter(closed_), [](const LoadedFile& library) {
        return base_name(library.path).starts_with("libcudart.") || has_nvcc_kernels(library.path);
      });
  for (const LoadedFile& library : closed_) {
    protect_code(library, PROT_READ);
  }
}

HostWatch::~HostWatch() {
  const auto turn = device_turn();
  if (active_watch != this) {
    return;
  }
  pages_.clear();
  for (const LoadedFile& library : closed_) {
    protect_code(library, PROT_READ | PROT_EXEC);
  }
  sigaction(SIGSEGV, &replaced_, nullptr);
  active_watch = nullptr;
}

void HostWatch::withdraw_pages() {
  if (active_watch != nullptr) {
    active_watch->pages_.clear();
  }
}

// The signal comes from the thread's own instruction, in code that is not the allocator's, so the
// handler may do as any function called there could.
void HostWatch::handle_fault(int signal, siginfo_t* info, void* context) {
  const mcontext_t& registers = static_cast<ucontext_t*>(context)->uc_mcontext;
  const auto instruction = static_cast<Address>(registers.gregs[REG_RIP]);
  const Address address = address_of(info->si_addr);
  if (address == instruction && active_watch->open_library(instruction)) {
    return;
  }
  if (address == instruction || !address_space::contains(address)) {
    sigaction(signal, &active_watch->replaced_, nullptr);
    if (info->si_code == SI_USER || info->si_code == SI_TKILL) {
      raise(signal);  // NOLINT(cert-err33-c): a true fault comes again by itself.
    }
    return;
  }
  const auto turn = device_turn();
  Allocation* const buffer = allocation_at(address);
  const bool has_view = buffer != nullptr && buffer->view;
  if (has_view && buffer->view->range().contains(address)) {
    return;  // Another thread's launch had it.
  }
  Observation& observation = current_observation();
  if (const Allocation* freed = freed_by_libc(address, instruction)) {
    observation.add(Diagnostic{
        .kind = Kind::invalid_free,
        .fact = fmt::format("free or delete is given `{}`, which CUDA allocated", freed->name),
        .accesses = {call_at(CallSite::interrupted_at(instruction))},
        .help = "release it with cudaFree, or with cudaFreeHost if it is pinned"});
    active_watch->stand_in(address);
    disguise_as_mapped_block(freed->address);
    return;
  }
  const bool is_write = (registers.gregs[REG_ERR] & fault_was_write) != 0;
  if (has_view && is_write) {
    buffer->view->take_overrun();  // That was the start of this one, whose line is known.
  }
  observation.add(host_fault(address, is_write ? Operation::write : Operation::read,
                             CallSite::interrupted_at(instruction)));
  observation.leave_gap();  // What the host stores here is lost.
  active_watch->stand_in(address);
}

void HostWatch::stand_in(Address address) {
  const Address page = address - address % page_bytes;
  pages_.erase(page);
  const Mapping& mapping = pages_[page] = Mapping(page, page_bytes, Mapping::Sharing::none);
  if (const Allocation* buffer = buffer_holding(mapping.data())) {
    const std::size_t offset = page - buffer->address;
    buffer->bytes.read(offset,
                       {mapping.data(), std::min(page_bytes, buffer->bytes.size() - offset)});
  }
}

bool HostWatch::open_library(Address instruction) {
  const auto library = std::ranges::find_if(
      closed_, [&](const LoadedFile& file) { return file.code.contains(instruction); });
  if (library == closed_.end()) {
    return false;
  }
  const auto turn = device_turn();
  protect_code(*library, PROT_READ | PROT_EXEC);
  Observation& observation = current_observation();
  observation.leave_gap();
  observation.add(Diagnostic{
      .kind = Kind::unsupported,
      .severity = Severity::warning,
      .fact = fmt::format("host code calls into {}, whose use of the GPU warpdiff cannot see",
                          base_name(library->path)),
      .accesses = {call_at(CallSite::interrupted_at(instruction))},
      .help = "list the library among warpdiff_add_test's CUDA_TARGETS"});
  return true;
}

}  // namespace warpdiff::detail
