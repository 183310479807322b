#pragma once

#include <string>
#include <utility>

#include "core/model/job.hpp"

namespace warpdiff::detail::device {

template <class T>
ByteView view_of(const T& value) {
  return {reinterpret_cast<const std::uint8_t*>(&value), sizeof(T)};
}

template <class T>
void put(Contents& contents, std::size_t offset, const T& value) {
  contents.write(offset, view_of(value));
}

template <class T>
T get(const Contents& contents, std::size_t offset = 0) {
  T value{};
  contents.read(offset, {reinterpret_cast<std::uint8_t*>(&value), sizeof(T)});
  return value;
}

inline Layout int_layout() {
  return scalar_layout("int", Scalar::signed_integer, sizeof(int));
}

inline Layout pointer_layout() {
  return scalar_layout("void*", Scalar::pointer, sizeof(Address));
}

/// A job together with the image that it points into.
struct TestJob {
  /// Buffers take the slots from `first_slot` on.
  explicit TestJob(const std::string& name, std::size_t first_slot = 0) : next_slot(first_slot) {
    image.nvcc_version = "13.0.88";
    build.architecture = 90;
    build.ptx = "ptx";
    build.cubins = {{90, {'e', 'l', 'f'}}};
    // Regions point at the variables, so the vector must never reallocate.
    build.variables.reserve(8);
    kernel = {.name = name + "()", .display_name = name, .gpu_symbol = name, .code_hash = "c0de"};
    job = {.image = &image, .build = &build, .kernel = &kernel};
  }
  TestJob(const TestJob&) = delete;
  TestJob& operator=(const TestJob&) = delete;

  /// Adds an unwritten buffer.
  Address add_buffer(std::string name, std::size_t bytes, Layout element = int_layout()) {
    const Address address = address_space::buffer_address(next_slot++);
    job.regions.push_back({.name = std::move(name),
                           .address = address,
                           .element = std::move(element),
                           .bytes = Contents(bytes, poison_byte)});
    return address;
  }

  void add_int_variable(const std::string& name, int value) {
    const Variable& variable =
        reach({.name = name, .gpu_symbol = name, .size = sizeof(int), .writable = true});
    job.regions.push_back({.name = name,
                           .variable = &variable,
                           .element = int_layout(),
                           .bytes = Contents(sizeof(int), poison_byte)});
    put(job.regions.back().bytes, 0, value);
  }

  void add_pointer_variable(const std::string& name) {
    reach({.name = name, .gpu_symbol = name, .writable = true, .holds_addresses = true});
  }

  template <class T>
  void add_argument(const T& value, Layout layout) {
    const ByteView bytes = view_of(value);
    kernel.parameters.push_back({.layout = std::move(layout)});
    job.arguments.emplace_back(bytes.begin(), bytes.end());
  }
  void add_argument(int value) { add_argument(value, int_layout()); }
  void add_argument(Address value) { add_argument(value, pointer_layout()); }

  Contents& memory(std::size_t region) { return job.regions.at(region).bytes; }

  const Variable& reach(Variable variable) {
    kernel.variables.push_back(build.variables.size());
    return build.variables.emplace_back(std::move(variable));
  }

  Image image;
  Build build;
  Kernel kernel;
  Job job;
  std::size_t next_slot;
};

}  // namespace warpdiff::detail::device
