#include "device/recording/format.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "core/os/compression.hpp"
#include "device/encoding.hpp"
#include "device/recording/unstable_bytes.hpp"

namespace warpdiff::detail::device {

void fields(auto& io, Is<RecordingHeader> auto& header) {
  io.block([&] { io(header.caption, header.key.launch, header.key.toolchain, header.key.code); });
}

namespace {

constexpr std::size_t null_anchor = 0;
constexpr std::size_t first_region_anchor = 1;

/// Writes and reads pointers as distances from a job's anchors, which format.hpp describes.
class Anchors {
 public:
  explicit Anchors(const Job& job) : finder_(job), addresses_{0} {
    for (const Region& region : job.regions) {
      addresses_.push_back(region.address);
    }
    for (const Input& input : inputs_of(job)) {
      for (const Word& pointer : finder_.pointers(input.contents, *input.element)) {
        if (!finder_.locate(pointer.value)) {
          foreign_.try_emplace(pointer.value, addresses_.size());
          // A repeated address gets a new number too: in another job the two may differ.
          addresses_.push_back(pointer.value);
        }
      }
    }
  }

  [[nodiscard]] const PointerFinder& finder() const { return finder_; }

  void write_pointer(Writer& writer, Address address) const {
    const std::size_t anchor = anchor_of(address);
    writer(anchor, address - addresses_[anchor]);
  }

  Address read_pointer(Reader& reader) const {
    const Address anchor = addresses_[require_below(reader.next(), addresses_.size())];
    return anchor + reader.next();
  }

 private:
  [[nodiscard]] std::size_t anchor_of(Address address) const {
    if (const std::optional<BufferOffset> place = finder_.locate(address)) {
      return first_region_anchor + place->region;
    }
    const auto found = foreign_.find(address);
    return found != foreign_.end() ? found->second : null_anchor;
  }

  PointerFinder finder_;
  std::vector<Address> addresses_;
  std::unordered_map<Address, std::size_t> foreign_;
};

/// The sorted offsets of the words that the kernel changed, and that held or now hold a pointer.
std::vector<std::size_t> changed_pointers(const Contents& result, const Region& region,
                                          const PointerFinder& finder) {
  const std::vector<std::size_t> chunks = result.differing_chunks(region.bytes);
  std::vector<std::size_t> offsets;
  for (const Contents* side : {&region.bytes, &result}) {
    for (const Word& pointer : finder.pointers(*side, region.element, chunks)) {
      if (result.read_value<Address>(pointer.offset) !=
          region.bytes.read_value<Address>(pointer.offset)) {
        offsets.push_back(pointer.offset);
      }
    }
  }
  std::ranges::sort(offsets);
  offsets.erase(std::unique(offsets.begin(), offsets.end()), offsets.end());
  return offsets;
}

/// Writes the pointers that the kernel changed, and then resets the result's pointers and padding
/// to the input's, so that they count as unchanged.
void detach_pointers_and_padding(Writer& writer, Contents& result, const Region& region,
                                 const Anchors& anchors) {
  const std::vector<std::size_t> offsets = changed_pointers(result, region, anchors.finder());
  std::vector<Word> originals;
  writer(offsets.size());
  for (const std::size_t offset : offsets) {
    writer(offset);
    anchors.write_pointer(writer, result.read_value<Address>(offset));
    originals.push_back({offset, region.bytes.read_value<Address>(offset)});
  }
  write_words(result, originals);
  copy_padding(result, region.bytes, region.element);
}

void attach_pointers(Reader& reader, Contents& result, const Anchors& anchors) {
  const std::size_t word_starts = result.size() - std::min(result.size(), sizeof(Address) - 1);
  std::vector<Word> pointers;
  for (std::uint64_t left = reader.next(); left > 0; --left) {
    const std::size_t offset = require_below(reader.next(), word_starts);
    if (!pointers.empty() && offset <= pointers.back().offset) {
      throw Malformed("its pointers are out of order");
    }
    pointers.push_back({offset, anchors.read_pointer(reader)});
  }
  write_words(result, pointers);
}

/// The line ends reveal a checkout that converted the file as if it were text.
constexpr std::string_view magic = "WDREC\r\n\n";
constexpr int compression_level = 9;

/// Checks the magic, the format number and the checksum, and returns a reader of the rest.
Reader open_envelope(ByteView file) {
  const ByteView covered = file.first(file.size() - std::min(file.size(), number_bytes));
  Reader reader(covered);
  if (!std::ranges::equal(reader.raw(magic.size()), bytes_of(magic))) {
    throw Malformed("it does not start as a recording does");
  }
  if (Reader(file.last(number_bytes)).next() != checksum(covered)) {
    throw Malformed("its checksum is wrong, so it was cut or changed");
  }
  if (const std::uint64_t format = reader.next(); format != recording_format) {
    throw NewerFormat(fmt::format("it is in format {}, which needs a newer warpdiff", format));
  }
  return reader;
}

std::string caption(const Job& job, const GpuIdentity& gpu) {
  return fmt::format("{} on {} (sm_{}), driver {}, built by nvcc {} for compute_{}",
                     job.kernel->display_name, gpu.target.name, gpu.target.architecture, gpu.driver,
                     job.image->nvcc_version, job.build->architecture);
}

}  // namespace

void write_relocatable(Writer& writer, const GpuOutcome& outcome, const Job& job) {
  const Anchors anchors(job);
  GpuOutcome stable = outcome;
  Writer pointers;
  for (Memory& result : stable.results) {
    for (std::size_t region = 0; region < job.regions.size(); ++region) {
      detach_pointers_and_padding(pointers, result.at(region), job.regions[region], anchors);
    }
  }
  write_outcome(writer, stable, initial_memory(job));
  writer(pointers.view());
}

GpuOutcome read_relocatable(Reader& reader, const Job& job) {
  const Anchors anchors(job);
  GpuOutcome outcome = read_outcome(reader, initial_memory(job));
  Reader pointers(reader.next<ByteView>());
  // add_result() merges results that differed only in their padding.
  for (Memory& result : std::exchange(outcome.results, {})) {
    for (Contents& contents : result) {
      attach_pointers(pointers, contents, anchors);
    }
    outcome.add_result(std::move(result));
  }
  return outcome;
}

std::size_t recording_size_limit(const Job& job) {
  // A changed pointer takes 32 bytes to store its 8, which is 4 per byte. Chunk indices add less.
  constexpr std::size_t stored_per_byte = 5;
  constexpr std::size_t fixed_allowance = std::size_t{64} << 20;
  std::size_t bytes = 0;
  for (const Region& region : job.regions) {
    bytes += region.bytes.size();
  }
  return fixed_allowance + GpuOutcome::max_results * stored_per_byte * bytes;
}

Bytes encode_recording(const Job& job, const RecordingKey& key, const GpuOutcome& outcome) {
  Writer body;
  write_relocatable(body, outcome, job);

  Writer file;
  file.raw(bytes_of(magic));
  file(recording_format, RecordingHeader{caption(job, outcome.gpu), key},
       compress(body.view(), compression_level));
  file(checksum(file.view()));
  return file.take();
}

RecordingHeader decode_header(ByteView file) {
  return open_envelope(file).next<RecordingHeader>();
}

GpuOutcome decode_recording(ByteView file, const Job& job, const RecordingKey& key) {
  Reader reader = open_envelope(file);
  if (const auto header = reader.next<RecordingHeader>(); header.key != key) {
    throw Malformed(fmt::format("it holds another launch than its name says: {}", header.caption));
  }
  const std::optional<Bytes> plain = decompress(reader.next<ByteView>(), recording_size_limit(job));
  if (!plain) {
    throw Malformed("it cannot be decompressed");
  }
  Reader body(*plain);
  return read_relocatable(body, job);
}

}  // namespace warpdiff::detail::device
