#include "core/model/image.hpp"

#include <fmt/format.h>

#include <algorithm>

#include <warpdiff/error.hpp>

#include "core/model/serial.hpp"

namespace warpdiff::detail::inline core {

// An embedded image is the magic, the version, and one block that holds the Image.
constexpr std::string_view image_magic = "warpdiff";
constexpr std::size_t image_header_bytes = 3 * number_bytes;
/// Raise the version with every change to a struct below, or to the meaning of a member.
constexpr std::uint64_t image_version = 8;

constexpr Scalar last_enumerator(Scalar /*tag*/) {
  return Scalar::opaque;
}
constexpr Cause last_enumerator(Cause /*tag*/) {
  return Cause::compilers;
}
constexpr BuildMode last_enumerator(BuildMode /*tag*/) {
  return BuildMode::locals;
}

WARPDIFF_FIELDS(Field, path, scalar, offset, size, count, bits, to_const)
WARPDIFF_FIELDS(Layout, name, size, fields)
WARPDIFF_FIELDS(LayoutConflict, type, host_size, device_size, difference)
WARPDIFF_FIELDS(Resources, registers, static_shared_bytes, frame_bytes)
WARPDIFF_FIELDS(Parameter, name, layout, is_restrict)
WARPDIFF_FIELDS(Kernel, name, display_name, is_functor, problem, parameters, layout_conflicts,
                gpu_symbol, emulator_address, max_threads, block_size, cluster_size, syncs_warps,
                is_asynchronous, uses_async_proxy, has_guarded_locals, code_hash, variables,
                resources)
WARPDIFF_FIELDS(Variable, name, gpu_symbol, emulator_address, size, element, writable,
                holds_addresses)
WARPDIFF_FIELDS(ElementDescription, name, layout, conflict)
WARPDIFF_FIELDS(DeviceFunction, emulator_address, emulator_bytes, frame_bytes)
WARPDIFF_FIELDS(Subscript, file, line, column, array, dimension, shared)
WARPDIFF_FIELDS(UnorderedEffects, file, line, first_line, last_line)
WARPDIFF_FIELDS(Cubin, architecture, code)
WARPDIFF_FIELDS(Variant, cause, change, options, source)
WARPDIFF_FIELDS(Recipe, nvcc, host_compiler, architecture, source, variants)
WARPDIFF_FIELDS(Build, architecture, ptx, cubins, emulator, mode, emulator_frame_bytes,
                host_branches_differ, kernels, variables, elements, functions, subscripts,
                unordered_effects, recipe)
WARPDIFF_FIELDS(Image, nvcc_version, recordings, builds, debug_builds, locals_builds, sources)

namespace {

/// The driver compiles PTX for any later GPU, unless its target has a suffix: sm_90a runs only on
/// sm_90, and sm_100f only on the later GPUs of the same major version.
bool runs_on(const Build& build, int gpu_architecture) {
  const std::string target = fmt::format(".target sm_{}", build.architecture);
  const std::size_t found = build.ptx.find(target);
  const char suffix = found != std::string::npos ? build.ptx[found + target.size()] : ' ';
  if (suffix == 'a') {
    return build.architecture == gpu_architecture;
  }
  return build.architecture <= gpu_architecture &&
         (suffix != 'f' || build.architecture / 10 == gpu_architecture / 10);
}

}  // namespace

const Build* select_build(const Image& image, int gpu_architecture) {
  const Build* newest = nullptr;
  for (const Build& build : image.builds) {
    if (runs_on(build, gpu_architecture)) {
      newest = &build;
    }
  }
  return newest;
}

const Cubin* select_cubin(const Build& build, int gpu_architecture) {
  const Cubin* best = nullptr;
  for (const Cubin& cubin : build.cubins) {
    const bool same_major = cubin.architecture / 10 == gpu_architecture / 10;
    const bool runs = same_major && cubin.architecture <= gpu_architecture;
    if (runs && (best == nullptr || cubin.architecture > best->architecture)) {
      best = &cubin;
    }
  }
  return best;
}

const Kernel* find_kernel(const Build& build, const std::string& name) {
  const auto found = std::ranges::find(build.kernels, name, &Kernel::name);
  return found == build.kernels.end() ? nullptr : &*found;
}

Bytes encode_image(const Image& image) {
  Writer writer;
  writer.raw(bytes_of(image_magic));
  writer(image_version);
  writer.block([&] { writer(image); });
  return writer.take();
}

Image decode_image(const unsigned char* embedded) {
  try {
    Reader header({embedded, image_header_bytes});
    if (!std::ranges::equal(header.raw(image_magic.size()), bytes_of(image_magic))) {
      throw Malformed("it does not start as an image does");
    }
    if (const std::uint64_t version = header.next(); version != image_version) {
      throw Error(fmt::format(
          "warpdiff: this program holds a kernel image of version {}, and the library reads "
          "version {}; rebuild the program with the warpdiff that it runs with",
          version, image_version));
    }
    Reader reader({embedded + image_header_bytes, header.next()});
    auto image = reader.next<Image>();
    if (reader.has_more()) {
      throw Malformed("it is too long");
    }
    return image;
  } catch (const Malformed&) {
    throw Error("warpdiff: the kernel image in this program is damaged; rebuild the program");
  }
}

}  // namespace warpdiff::detail::inline core
