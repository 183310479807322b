// cuRAND's generators for host code. The numbers have the right distribution and follow from the
// seed, but they are not cuRAND's own sequences.

#include <cmath>
#include <memory>
#include <numbers>
#include <random>
#include <vector>

#include "harness/cudart/libraries/library_call.hpp"

namespace warpdiff::detail::harness {
namespace {

// cuRAND's header is not needed to build warpdiff, so the numbers of its statuses are here.
enum class RandomStatus {
  success = 0,
  not_initialized = 101,
  length_not_multiple = 105,
  launch_failure = 201
};

using Engine = std::mt19937_64;

struct RandomGenerator {
  bool is_for_host = false;
  cudaStream_t stream = nullptr;
  std::uint64_t seed = 0;
  /// Commands that have not run yet keep the engine alive.
  std::shared_ptr<Engine> engine = std::make_shared<Engine>(seed);  // NOLINT(cert-msc*)
};

/// From above 0 to 1, as cuRAND's are. The standard's distributions differ between libraries.
double uniform(Engine& engine) {
  return static_cast<double>((engine() >> 11) + 1) * 0x1p-53;
}

double normal(Engine& engine, double mean, double deviation) {
  const double radius = std::sqrt(-2 * std::log(uniform(engine)));
  return mean + deviation * radius * std::cos(2 * std::numbers::pi * uniform(engine));
}

RandomStatus change(
    RandomGenerator* generator, const std::function<void()>& edit = [] {}) {
  if (generator == nullptr) {
    return RandomStatus::not_initialized;
  }
  edit();
  return RandomStatus::success;
}

template <class Number>
RandomStatus generate(const char* name, RandomGenerator* generator, Number* numbers,
                      std::size_t count, auto draw, bool needs_pairs = false) {
  if (generator == nullptr || (needs_pairs && count % 2 != 0)) {
    return generator == nullptr ? RandomStatus::not_initialized : RandomStatus::length_not_multiple;
  }
  const auto fill = [count, draw, engine = generator->engine](Number* to) {
    std::generate_n(to, count, [&] { return static_cast<Number>(draw(*engine)); });
  };
  if (generator->is_for_host) {
    fill(numbers);
    return RandomStatus::success;
  }
  const cudaError_t status =
      submit_library_call(name, generator->stream, false, [=](LibraryMemory& memory) {
        std::vector<Number> drawn(count);
        fill(drawn.data());
        memory.write_bytes(numbers, drawn.data(), count * sizeof(Number));
      });
  return status == cudaSuccess ? RandomStatus::success : RandomStatus::launch_failure;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,bugprone-macro-parentheses): these are cuRAND's names.

#define WARPDIFF_RANDOM_REALS(Suffix, Real)                                                      \
  RandomStatus warpdiff_curandGenerateUniform##Suffix(RandomGenerator* generator, Real* numbers, \
                                                      std::size_t count) {                       \
    return generate("curandGenerateUniform" #Suffix, generator, numbers, count, uniform);        \
  }                                                                                              \
  RandomStatus warpdiff_curandGenerateNormal##Suffix(                                            \
      RandomGenerator* generator, Real* numbers, std::size_t count, Real mean, Real deviation) { \
    return generate(                                                                             \
        "curandGenerateNormal" #Suffix, generator, numbers, count,                               \
        [=](Engine& engine) { return normal(engine, mean, deviation); }, true);                  \
  }                                                                                              \
  RandomStatus warpdiff_curandGenerateLogNormal##Suffix(                                         \
      RandomGenerator* generator, Real* numbers, std::size_t count, Real mean, Real deviation) { \
    return generate(                                                                             \
        "curandGenerateLogNormal" #Suffix, generator, numbers, count,                            \
        [=](Engine& engine) { return std::exp(normal(engine, mean, deviation)); }, true);        \
  }

extern "C" {

WARPDIFF_RANDOM_REALS(, float)
WARPDIFF_RANDOM_REALS(Double, double)

RandomStatus warpdiff_curandGenerate(RandomGenerator* generator, unsigned* numbers,
                                     std::size_t count) {
  return generate("curandGenerate", generator, numbers, count,
                  [](Engine& engine) { return engine(); });
}

RandomStatus warpdiff_curandGenerateLongLong(RandomGenerator* generator, std::uint64_t* numbers,
                                             std::size_t count) {
  return generate("curandGenerateLongLong", generator, numbers, count,
                  [](Engine& engine) { return engine(); });
}

RandomStatus warpdiff_curandGeneratePoisson(RandomGenerator* generator, unsigned* numbers,
                                            std::size_t count, double mean) {
  return generate("curandGeneratePoisson", generator, numbers, count, [=](Engine& engine) {
    return std::poisson_distribution<unsigned>(mean)(engine);
  });
}

RandomStatus warpdiff_curandCreateGenerator(RandomGenerator** generator) {
  *generator = new RandomGenerator;
  return RandomStatus::success;
}

RandomStatus warpdiff_curandCreateGeneratorHost(RandomGenerator** generator) {
  *generator = new RandomGenerator{.is_for_host = true};
  return RandomStatus::success;
}

RandomStatus warpdiff_curandDestroyGenerator(RandomGenerator* generator) {
  return change(generator, [&] { delete generator; });
}

RandomStatus warpdiff_curandSetStream(RandomGenerator* generator, cudaStream_t stream) {
  return change(generator, [&] { generator->stream = stream; });
}

RandomStatus warpdiff_curandSetPseudoRandomGeneratorSeed(RandomGenerator* generator,
                                                         std::uint64_t seed) {
  return change(generator, [&] {
    generator->seed = seed;
    generator->engine = std::make_shared<Engine>(seed);
  });
}

/// Each offset starts a sequence of its own.
RandomStatus warpdiff_curandSetGeneratorOffset(RandomGenerator* generator, std::uint64_t offset) {
  constexpr std::uint64_t odd_factor = 0x9e3779b97f4a7c15;
  return change(generator, [&] {
    generator->engine = std::make_shared<Engine>(generator->seed + offset * odd_factor);
  });
}

RandomStatus warpdiff_curandSetGeneratorOrdering(RandomGenerator* generator) {
  return change(generator);
}

RandomStatus warpdiff_curandGenerateSeeds(RandomGenerator* generator) {
  return change(generator);
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming,bugprone-macro-parentheses)

}  // namespace warpdiff::detail::harness
