// An embedded image is a header, then each member in the order of its declaration: numbers as they
// lie in memory, and containers as a count and their elements. It is read on the kind of machine
// that wrote it, at the start of every test program, so code and text are copied in one piece.

#include <array>
#include <cstring>
#include <tuple>
#include <type_traits>

#include <fmt/core.h>

#include <warpdiff/error.hpp>

#include "core/model/image.hpp"

namespace warpdiff::detail {
namespace {

constexpr std::array<char, 8> image_magic{'w', 'a', 'r', 'p', 'd', 'i', 'f', 'f'};
/// Rises with every change to a struct below, or to what one of its members means.
constexpr std::uint64_t image_version = 4;

struct Header {
  std::array<char, 8> magic = image_magic;
  std::uint64_t version = image_version;
  std::uint64_t payload_bytes = 0;
};

template <class T, class Struct>
concept Is = std::is_same_v<std::remove_const_t<T>, Struct>;

// A structured binding names every member, so one that is added to a struct cannot be left out.
#define WARPDIFF_MEMBERS(Struct, ...)    \
  auto members(Is<Struct> auto& value) { \
    auto& [__VA_ARGS__] = value;         \
    return std::tie(__VA_ARGS__);        \
  }

WARPDIFF_MEMBERS(Field, path, scalar, offset, size, count, bits, to_const)
WARPDIFF_MEMBERS(Layout, name, size, fields)
WARPDIFF_MEMBERS(LayoutConflict, type, host_size, device_size, difference)
WARPDIFF_MEMBERS(Resources, registers, static_shared_bytes, frame_bytes)
WARPDIFF_MEMBERS(Parameter, name, layout, is_restrict)
WARPDIFF_MEMBERS(Kernel, name, display_name, is_functor, problem, parameters, layout_conflicts,
                 gpu_symbol, emulator_address, max_threads, syncs_warps, code_hash, variables,
                 resources)
WARPDIFF_MEMBERS(Variable, name, gpu_symbol, emulator_address, size, element, writable,
                 holds_addresses)
WARPDIFF_MEMBERS(ElementDescription, name, layout, conflict)
WARPDIFF_MEMBERS(DeviceFunction, emulator_address, emulator_bytes, frame_bytes)
WARPDIFF_MEMBERS(Subscript, file, line, column, array, dimension, shared)
WARPDIFF_MEMBERS(Cubin, architecture, code)
WARPDIFF_MEMBERS(Variant, cause, change, options, source)
WARPDIFF_MEMBERS(Recipe, nvcc, host_compiler, architecture, source, variants)
WARPDIFF_MEMBERS(Build, architecture, ptx, cubins, emulator, mode, emulator_frame_bytes,
                 host_branches_differ, kernels, variables, elements, functions, subscripts, recipe)
WARPDIFF_MEMBERS(Image, nvcc_version, recordings, builds, debug_builds, sources)

#undef WARPDIFF_MEMBERS

template <class T>
concept ByteString = Is<T, std::string> || Is<T, Bytes>;

class Writer {
 public:
  explicit Writer(Bytes& output) : output_(output) {}

  template <class T>
  void write(const T& value) {
    if constexpr (std::is_scalar_v<T>) {
      append(&value, sizeof value);
    } else if constexpr (ByteString<T>) {
      write(value.size());
      append(value.data(), value.size());
    } else if constexpr (requires { value.begin(); }) {
      write(value.size());
      for (const auto& element : value) {
        write(element);
      }
    } else {
      std::apply([this](const auto&... member) { (this->write(member), ...); }, members(value));
    }
  }

  template <class Key, class Value>
  void write(const std::pair<Key, Value>& entry) {
    write(entry.first);
    write(entry.second);
  }

  template <class T>
  void write(const std::optional<T>& optional) {
    write(optional.has_value());
    if (optional) {
      write(*optional);
    }
  }

 private:
  void append(const void* data, std::size_t size) {
    if (size != 0) {
      output_.resize(output_.size() + size);
      std::memcpy(&output_[output_.size() - size], data, size);
    }
  }

  Bytes& output_;
};

[[noreturn]] void throw_damaged() {
  throw Error("warpdiff: the kernel image in this program is damaged; rebuild the program");
}

class Reader {
 public:
  explicit Reader(ByteView input) : input_(input) {}

  [[nodiscard]] bool at_end() const { return input_.empty(); }

  template <class T>
  void read(T& value) {
    if constexpr (std::is_scalar_v<T>) {
      std::memcpy(&value, take(sizeof value).data(), sizeof value);
    } else if constexpr (ByteString<T>) {
      const ByteView bytes = take(next<std::size_t>());
      const auto* first = reinterpret_cast<const typename T::value_type*>(bytes.data());
      value.assign(first, first + bytes.size());
    } else if constexpr (requires { value.emplace_back(); }) {
      for (auto left = next<std::size_t>(); left > 0; --left) {
        read(value.emplace_back());
      }
    } else {
      std::apply([this](auto&... member) { (this->read(member), ...); }, members(value));
    }
  }

  template <class Key, class Value>
  void read(std::map<Key, Value>& map) {
    for (auto left = next<std::size_t>(); left > 0; --left) {
      read(map[next<Key>()]);
    }
  }

  template <class T>
  void read(std::optional<T>& optional) {
    if (next<bool>()) {
      optional = next<T>();
    }
  }

 private:
  template <class T>
  T next() {
    T value{};
    read(value);
    return value;
  }

  ByteView take(std::size_t size) {
    if (size > input_.size()) {
      throw_damaged();
    }
    const ByteView taken = input_.first(size);
    input_ = input_.subspan(size);
    return taken;
  }

  ByteView input_;
};

}  // namespace

Bytes encode_image(const Image& image) {
  Bytes encoded(sizeof(Header));
  Writer(encoded).write(image);
  const Header header{.payload_bytes = encoded.size() - sizeof(Header)};
  std::memcpy(encoded.data(), &header, sizeof header);
  return encoded;
}

Image decode_image(const unsigned char* embedded) {
  Header header;
  std::memcpy(&header, embedded, sizeof header);
  if (header.magic != image_magic) {
    throw_damaged();
  }
  if (header.version != image_version) {
    throw Error(fmt::format(
        "warpdiff: this program holds a kernel image of version {}, and the library reads version "
        "{}; rebuild the program with the warpdiff that it runs with",
        header.version, image_version));
  }
  Reader reader({embedded + sizeof header, header.payload_bytes});
  Image image;
  reader.read(image);
  if (!reader.at_end()) {
    throw_damaged();
  }
  return image;
}

}  // namespace warpdiff::detail
