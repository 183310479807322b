#include "harness/order/launch_replay.hpp"

#include <algorithm>
#include <boost/scope_exit.hpp>
#include <utility>

#include "harness/context/context.hpp"

namespace warpdiff::detail::harness {

LaunchReplay::LaunchReplay(Context& context, const LaunchRequest& request, Options options,
                           const AppliedLaunch& launch)
    : context_(context),
      job_(launch.job),
      invoke_(request.call.invoke),
      options_(std::move(options)),
      target_(launch.target),
      can_run_(launch.has_footprint),
      places_(launch.places),
      footprint_(launch.footprint) {
  const ExecutorCounts& ran = launch.report.executors;
  // Only PTX shows the wait for the launch before, and which loads are non-coherent.
  is_dependent_ = request.is_dependent && ran.ptx + ran.second_opinions != 0;
  options_.executor = ran.ptx != 0 || is_dependent_ ? ExecutorKind::ptx : ExecutorKind::source;
  if (launch.traced_blocks != 0) {
    options_.sampled_blocks = launch.traced_blocks;
    options_.executor = ran.source != 0 ? options_.executor : ExecutorKind::ptx;
    adds_changes_ = !launch.has_polled;
  }
  if (is_dependent_) {
    footprint_ = std::make_shared<std::optional<emu::Footprint>>();
  }
  for (std::size_t region = 0; region < launch.memory.bytes.size(); ++region) {
    const Contents& before = job_.regions[region].bytes;
    for (const std::size_t chunk : before.differing_chunks(launch.memory.bytes[region])) {
      const Bytes old = before.copy_chunk(chunk);
      const Bytes now = launch.memory.bytes[region].copy_chunk(chunk);
      const std::uint64_t offset =
          chunk * Contents::chunk_bytes + (std::ranges::mismatch(old, now).in1 - old.begin());
      changes_.push_back({region, offset, offset + 1, launch.least_use_of_changes});
    }
  }
}

Touch LaunchReplay::touch_of(const emu::UsedBytes& bytes) const {
  const MemoryPlace& place = places_[bytes.region];
  return {place.memory, place.offset + bytes.begin, place.offset + bytes.end, bytes.use};
}

bool LaunchReplay::has_changed(MemoryId memory) const {
  return std::ranges::any_of(changes_, [&](const emu::UsedBytes& bytes) {
    return places_[bytes.region].memory == memory;
  });
}

void LaunchReplay::run(const std::function<void(const emu::Emulator&)>& trace) {
  // The emulator maps the job's buffers over the host's views of them.
  std::vector<Allocation*> moved;
  std::vector<Allocation*> saved;
  for (const Region& region : job_.regions) {
    Allocation* buffer = context_.allocations.in_slot_of(region.address);
    if (buffer == nullptr || !buffer->view ||
        !address_space::contains(buffer->view->range().begin)) {
      continue;
    }
    if (buffer->view->set_aside()) {
      moved.push_back(buffer);
    } else {
      buffer->view->save(buffer->bytes, buffer->defined);
      saved.push_back(buffer);
    }
  }
  BOOST_SCOPE_EXIT_ALL(&) {
    for (Allocation* buffer : moved) {
      buffer->view->put_back();
    }
    for (Allocation* buffer : saved) {
      buffer->view->restore(buffer->bytes, buffer->defined);
    }
  };
  trace(emu::Emulator(job_, invoke_, options_, target_, {}, context_.stacks));
}

const emu::Footprint& LaunchReplay::footprint() {
  if (!can_run_) {
    return changes_;
  }
  if (!*footprint_) {
    run([&](const emu::Emulator& emulator) {
      emu::FootprintTracer tracer(emulator.region_addresses(), is_dependent_);
      emulator.trace(tracer);
      emu::Footprint& traced = footprint_->emplace(tracer.footprint());
      if (adds_changes_) {
        traced.insert(traced.end(), changes_.begin(), changes_.end());
      }
    });
  }
  return **footprint_;  // NOLINT(bugprone-unchecked-optional-access): set just above
}

std::optional<LaunchReplay::Accessor> LaunchReplay::find_accessor(const Touch& touch,
                                                                  bool is_early) {
  std::optional<Accessor> accessor;
  for (std::size_t region = 0; can_run_ && region < places_.size() && !accessor; ++region) {
    const std::uint64_t offset = touch.begin - places_[region].offset;
    if (places_[region].memory != touch.memory || offset >= job_.regions[region].bytes.size()) {
      continue;
    }
    run([&](const emu::Emulator& emulator) {
      emu::FootprintTracer tracer(emulator.region_addresses(), is_dependent_,
                                  emu::UsedBytes{region, offset, offset + 1, touch.use, is_early});
      emulator.trace(tracer);
      if (tracer.found) {
        accessor = {emulator.resolve(*tracer.found), tracer.is_non_coherent};
      }
    });
  }
  return accessor;
}

}  // namespace warpdiff::detail::harness
