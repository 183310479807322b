#include "harness/order/streams.hpp"

#include <fmt/format.h>

#include <utility>

#include "core/model/address_space.hpp"
#include "harness/context/errors.hpp"

namespace warpdiff::detail::harness {

Streams::Streams() : legacy_(make(Stream::Kind::legacy, "the default stream")) {}

Stream* Streams::find(cudaStream_t handle) {
  if (handle == nullptr || handle == cudaStreamLegacy) {
    return &legacy_;
  }
  if (handle == cudaStreamPerThread) {
    const auto [own, is_new] = per_thread_.try_emplace(thread_number());
    if (is_new) {
      own->second = make(Stream::Kind::blocking,
                         fmt::format("the default stream of thread {}", per_thread_.size()));
    }
    return &own->second;
  }
  const auto found = created_.find(handle);
  return found != created_.end() ? &found->second : nullptr;
}

cudaStream_t Streams::create(Stream::Kind kind, const std::string& variable) {
  auto* const handle = pointer_at<CUstream_st>(++last_handle);
  created_[handle] = make(kind, fmt::format("stream {}{}", ++created_count_,
                                            variable.empty() ? "" : " (`" + variable + "`)"));
  return handle;
}

bool Streams::destroy(cudaStream_t handle) {
  const auto stream = created_.extract(handle);
  if (stream) {
    retire(stream.mapped());
  }
  return !stream.empty();
}

void Streams::reset() {
  for (const Stream* stream : all_streams()) {
    if (stream != &legacy_) {
      retire(*stream);
    }
  }
  created_.clear();
  per_thread_.clear();
  events.clear();
  created_count_ = 0;
}

Stream Streams::make(Stream::Kind kind, std::string name) {
  return {kind, std::move(name), take_actor()};
}

void Streams::retire(const Stream& stream) {
  retired_.push_back(stream.actor);
  if (stream.early_actor) {
    retired_.push_back(*stream.early_actor);
  }
}

Actor Streams::take_actor() {
  const auto done = std::ranges::find_if(
      retired_, [&](Actor actor) { return host.at(actor) == everything.at(actor); });
  if (done == retired_.end()) {
    return actor_count_++;
  }
  const Actor actor = *done;
  retired_.erase(done);
  return actor;
}

std::vector<Stream*> Streams::all_streams() {
  std::vector<Stream*> all{&legacy_};
  for (auto& [handle, stream] : created_) {
    all.push_back(&stream);
  }
  for (auto& [thread, stream] : per_thread_) {
    all.push_back(&stream);
  }
  return all;
}

bool Streams::has_several() const {
  const bool uses_legacy = everything.at(legacy_.actor) > host.at(legacy_.actor);
  return actor_count_ - retired_.size() > (uses_legacy ? 1 : 2);
}

void Streams::add_implicit_waits(const Stream& stream, Clock& clock) const {
  clock.join(host);
  if (stream.kind == Stream::Kind::legacy) {
    clock.join(blocking_);
  } else if (stream.kind == Stream::Kind::blocking) {
    clock.join(legacy_.clock);
  }
}

Clock Streams::frontier(const Stream& stream) const {
  Clock clock = stream.clock;
  add_implicit_waits(stream, clock);
  return clock;
}

Moment Streams::tick(Actor actor) {
  const Moment moment{actor, everything.at(actor) + 1};
  everything.include(moment);
  ++command_count_;
  return moment;
}

Moment Streams::advance(Stream& stream, const Clock& also) {
  const Moment moment = tick(stream.actor);
  add_implicit_waits(stream, stream.clock);
  stream.clock.join(also);
  stream.clock.include(moment);
  stream.before_launch.reset();
  if (stream.kind == Stream::Kind::blocking) {
    blocking_.join(stream.clock);
  }
  return moment;
}

std::pair<Moment, Clock> Streams::advance_early(Stream& stream) {
  const Actor actor = stream.early_actor ? *stream.early_actor : take_actor();
  stream.early_actor = actor;
  Clock clock = stream.before_launch.value_or(stream.clock);
  add_implicit_waits(stream, clock);
  const Moment moment = tick(actor);
  clock.include(moment);
  return {moment, clock};
}

}  // namespace warpdiff::detail::harness
