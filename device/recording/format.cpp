#include "device/recording/format.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <string_view>

#include "core/os/compression.hpp"
#include "device/codec.hpp"
#include "device/recording/relocation.hpp"
#include "device/wire.hpp"

namespace warpdiff::detail {
namespace {

/// Its line ends show up a checkout that took the file for text.
constexpr std::string_view magic = "WDREC\r\n\n";
constexpr int compression_level = 9;

/// Checks the magic, the format number and the checksum, and gives what lies between them.
Reader open_envelope(ByteView file) {
  const ByteView covered = file.first(file.size() - std::min(file.size(), number_bytes));
  Reader reader(covered);
  if (!std::ranges::equal(reader.raw(magic.size()), bytes_of(magic))) {
    throw Malformed("it does not start as a recording does");
  }
  if (Reader(file.last(number_bytes)).number() != checksum(covered)) {
    throw Malformed("its checksum is wrong, so it was cut or changed");
  }
  if (const std::uint64_t format = reader.number(); format != recording_format) {
    throw NewerFormat(fmt::format("it is in format {}, which needs a newer warpdiff", format));
  }
  return reader;
}

RecordingHeader read_header(Reader& file) {
  Reader fields = file.block();
  return {.caption = fields.text(),
          .key = {.launch = fields.text(), .toolchain = fields.text(), .code = fields.text()}};
}

std::string caption(const Job& job, const GpuIdentity& gpu) {
  return fmt::format("{} on {} (sm_{}), driver {}, built by nvcc {} for compute_{}",
                     job.kernel->display_name, gpu.target.name, gpu.target.architecture, gpu.driver,
                     job.image->nvcc_version, job.build->architecture);
}

}  // namespace

std::size_t recording_size_limit(const Job& job) {
  // A changed pointer takes 24 bytes beside its own 8; the rest is for the chunks' numbers.
  constexpr std::size_t stored_per_byte = 5;
  constexpr std::size_t fixed_allowance = std::size_t{64} << 20;
  std::size_t bytes = 0;
  for (const Region& region : job.regions) {
    bytes += region.bytes.size();
  }
  return fixed_allowance + max_results * stored_per_byte * bytes;
}

Bytes encode_recording(const Job& job, const RecordingKey& key, const GpuOutcome& outcome) {
  Writer body;
  write_relocatable(body, outcome, job);

  Writer file;
  file.raw(bytes_of(magic));
  file.number(recording_format);
  file.block([&] {
    file.text(caption(job, outcome.gpu));
    file.text(key.launch);
    file.text(key.toolchain);
    file.text(key.code);
  });
  file.bytes(compress(body.view(), compression_level));
  file.number(checksum(file.view()));
  return file.take();
}

RecordingHeader decode_header(ByteView file) {
  Reader reader = open_envelope(file);
  return read_header(reader);
}

GpuOutcome decode_recording(ByteView file, const Job& job, const RecordingKey& key) {
  Reader reader = open_envelope(file);
  if (const RecordingHeader header = read_header(reader); header.key != key) {
    throw Malformed(fmt::format("it holds another launch than its name says: {}", header.caption));
  }
  const std::optional<Bytes> plain = decompress(reader.bytes(), recording_size_limit(job));
  if (!plain) {
    throw Malformed("it cannot be decompressed");
  }
  Reader body(*plain);
  return read_relocatable(body, job);
}

}  // namespace warpdiff::detail
