#include "harness/cudart/host_accesses.hpp"

#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <span>
#include <utility>

#include "emu/source/loaded_image.hpp"

namespace warpdiff::detail::harness {
namespace {

constexpr greg_t trap_flag = 0x100;
/// A step costs two signals, so a page is left open after this many steps. Each command earns more.
constexpr std::uint64_t most_steps = 4096;
constexpr std::uint64_t steps_per_command = 256;

[[gnu::tls_model("initial-exec")]] thread_local bool is_stepping = false;

bool may_step(const Context& context) {
  // Guarded by the ContextLock.
  static std::uint64_t steps_left = most_steps;
  static std::uint64_t commands = 0;
  static const bool is_debugged = emu::debugger_is_attached();
  const std::uint64_t now = context.streams.command_count();
  steps_left =
      std::min(most_steps, steps_left + (now - std::exchange(commands, now)) * steps_per_command);
  const bool may = steps_left != 0 && !is_debugged;
  steps_left -= may ? 1 : 0;
  return may;
}

/// The system refuses to read or write a protected page, and sends no signal. So the bytes of such
/// a call are checked, and their pages opened, before it.
void before_transfer(const char* name, const void* start, std::size_t bytes, emu::Use use) {
  if (bytes == 0 || !address_space::contains(address_of(start))) {
    return;
  }
  const CallSite site = CallSite::here();
  const ContextLock lock;
  prepare_for_host_access(lock, std::this_thread::get_id());
  const Allocation* buffer = lock.context.allocations.holding(start);
  if (buffer != nullptr && buffer->view && lock.context.sink().is_reported()) {
    const std::uint64_t offset = address_of(start) - buffer->address;
    lock.context.races.check_host_access(std::this_thread::get_id(),
                                         {buffer->place.memory, offset, offset + bytes, use}, name,
                                         site);
    buffer->view->guard().open({address_of(start), bytes});
  }
}

}  // namespace

void prepare_for_host_access(const ContextLock& lock, std::thread::id thread) {
  if (!lock.is_borrowed() && !lock.context.races.is_host_function(thread)) {
    lock.context.queue.before_host_acts();
  }
}

GuardedAccess check_guarded_access(Context& context, std::thread::id thread, Address address,
                                   bool is_write, const CallSite& site) {
  const Allocation* buffer = context.allocations.with_guarded_page(address);
  if (buffer == nullptr) {
    return GuardedAccess::is_not_guarded;
  }
  const MemoryId memory = buffer->place.memory;
  const std::uint64_t offset = address - buffer->view->range().begin;
  context.races.check_host_access(
      thread, {memory, offset, offset + 1, is_write ? emu::Use::write : emu::Use::read},
      "host code", site);
  buffer->view->guard().open({address, 1});
  const std::uint64_t page = offset - address % emu::page_bytes;
  return context.races.may_race(thread, {memory, page, page + emu::page_bytes}) && may_step(context)
             ? GuardedAccess::may_take_one_step
             : GuardedAccess::may_go_on;
}

void take_one_step(const Signal& signal) {
  is_stepping = true;
  signal.registers.gregs[REG_EFL] |= trap_flag;
}

bool on_step(const Signal& signal) {
  if (!std::exchange(is_stepping, false)) {
    return false;
  }
  signal.registers.gregs[REG_EFL] &= ~trap_flag;
  hand_over([thread = std::this_thread::get_id()] {
    // If the thread is inside warpdiff, that may still be using a page that it has opened.
    if (const ContextLock lock(thread); !lock.is_borrowed()) {
      lock.context.races.protect_pages();
    }
  });
  return true;
}

// These stand in for the C library's functions in the whole process, and so in libstdc++'s streams
// too. tools/cmake/exports.map and preload/jump_table.cpp list the same names.
asm(R"(
  .irp name, read, write, writev, fread, fwrite
    .globl \name
    .set \name, warpdiff_\name
  .endr
)");

extern "C" {

// The C library's second names for them.
ssize_t real_read(int file, void* to, std::size_t bytes) asm("__read");
ssize_t real_write(int file, const void* from, std::size_t bytes) asm("__write");
std::size_t real_fread(void*, std::size_t, std::size_t, std::FILE*) asm("_IO_fread");
std::size_t real_fwrite(const void*, std::size_t, std::size_t, std::FILE*) asm("_IO_fwrite");

std::size_t warpdiff_fread(void* to, std::size_t size, std::size_t count, std::FILE* file) {
  before_transfer("fread", to, size * count, emu::Use::write);
  return real_fread(to, size, count, file);
}

std::size_t warpdiff_fwrite(const void* from, std::size_t size, std::size_t count,
                            std::FILE* file) {
  before_transfer("fwrite", from, size * count, emu::Use::read);
  return real_fwrite(from, size, count, file);
}

ssize_t warpdiff_read(int file, void* to, std::size_t bytes) {
  before_transfer("read", to, bytes, emu::Use::write);
  return real_read(file, to, bytes);
}

ssize_t warpdiff_write(int file, const void* from, std::size_t bytes) {
  before_transfer("write", from, bytes, emu::Use::read);
  return real_write(file, from, bytes);
}

ssize_t warpdiff_writev(int file, const iovec* parts, int count) {
  for (const iovec& part : std::span(parts, std::max(count, 0))) {
    before_transfer("write", part.iov_base, part.iov_len, emu::Use::read);
  }
  return syscall(SYS_writev, file, parts, count);
}

}  // extern "C"

}  // namespace warpdiff::detail::harness
