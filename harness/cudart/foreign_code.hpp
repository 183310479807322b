#pragma once

// Code that the compile step did not see: plain C++ sources, and what nvcc built.

namespace warpdiff::detail {

/// While one lives, such code calls warpdiff's runtime, so that nothing it does is passed over.
/// At other times it calls the real one if the program has kernels that nvcc built, which need it.
class ForeignCallCapture {
 public:
  ForeignCallCapture();
  ForeignCallCapture(const ForeignCallCapture&) = delete;
  ForeignCallCapture& operator=(const ForeignCallCapture&) = delete;
  ~ForeignCallCapture();
};

}  // namespace warpdiff::detail
