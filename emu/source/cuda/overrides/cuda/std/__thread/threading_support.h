#pragma once
#pragma GCC system_header

// Every wait in libcu++ reads the clock to choose how long to sleep. Here only a wait with a time
// limit does. A launch that reads the clock counts as depending on time, so its differences would
// be accepted and its deadlocks could not be proven.

#define __cccl_thread_poll_with_backoff __toolkit_poll_with_backoff
#include_next <cuda/std/__thread/threading_support.h>
#undef __cccl_thread_poll_with_backoff

#include "../../../../runtime_calls.hpp"

_LIBCUDACXX_BEGIN_NAMESPACE_STD

template <class Test>
bool __cccl_thread_poll_with_backoff(Test&& is_over,
                                     chrono::nanoseconds limit = chrono::nanoseconds::zero()) {
  if (limit != chrono::nanoseconds::zero() ||
      !::warpdiff::detail::is_local_address(__builtin_frame_address(0))) {
    return __toolkit_poll_with_backoff(is_over, limit);
  }
  while (!is_over()) {
    ::warpdiff::detail::yield_thread();
  }
  return true;
}

_LIBCUDACXX_END_NAMESPACE_STD
