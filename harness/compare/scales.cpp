#include "harness/compare/scales.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "harness/compare/elements.hpp"
#include "harness/compare/scalars.hpp"

namespace warpdiff::detail {
namespace {

/// The median of a stream of numbers: exact for a short one, else that of an even sample, which is
/// the same in every run.
class Median {
 public:
  void add(double number) {
    const double value = std::abs(number);
    ++seen_;
    if (sample_.size() < capacity) {
      sample_.push_back(value);
    } else if (const std::uint64_t slot = next_random() % seen_; slot < capacity) {
      sample_[slot] = value;
    }
  }

  /// Of two middle values the smaller, which excuses less.
  double value() {
    if (sample_.empty()) {
      return 0;
    }
    const auto middle = sample_.begin() + (std::ssize(sample_) - 1) / 2;
    std::ranges::nth_element(sample_, middle);
    return *middle;
  }

 private:
  static constexpr std::size_t capacity = std::size_t{1} << 16;

  /// Knuth's 64-bit linear congruential generator, without its weak low bits.
  std::uint64_t next_random() {
    state_ = state_ * 6364136223846793005U + 1442695040888963407U;
    return state_ >> 16;
  }

  std::vector<double> sample_;
  std::uint64_t seen_ = 0;
  std::uint64_t state_ = 0;
};

class Peak {
 public:
  void add(double value) { largest_ = std::max(largest_, std::abs(value)); }
  [[nodiscard]] double value() const { return largest_; }

 private:
  double largest_ = 0;
};

/// Its value is how many of the two signs it has seen.
class Signs {
 public:
  void add(double value) { (value < 0 ? negative_ : positive_) = 1; }
  [[nodiscard]] double value() const { return negative_ + positive_; }

 private:
  double negative_ = 0;
  double positive_ = 0;
};

template <class Statistic>
void add_numbers(Statistic& statistic, const Field& field, const Elements& elements) {
  for (std::size_t position = 0; position < elements.size(); ++position) {
    for (std::size_t item = 0; item < field.count; ++item) {
      const ScalarValue value(field, item, elements[position]);
      const double number = value.number();
      if (std::isfinite(number) && number != 0 && !value.is_poison()) {
        statistic.add(number);
      }
    }
  }
}

template <class Statistic>
std::vector<double> summarise_fields(const Contents& contents, const Layout& element) {
  std::vector<Statistic> statistics(element.fields.size());
  for (const ElementRange& range : elements_in(present_chunks(contents), contents, element)) {
    const Elements elements(contents, element, {range});
    for (std::size_t field = 0; field < statistics.size(); ++field) {
      if (is_float(element.fields[field].scalar)) {
        add_numbers(statistics[field], element.fields[field], elements);
      }
    }
  }
  std::vector<double> scales(statistics.size());
  std::ranges::transform(statistics, scales.begin(), &Statistic::value);
  return scales;
}

}  // namespace

std::vector<double> field_scales(const Contents& contents, const Layout& element) {
  return summarise_fields<Median>(contents, element);
}

std::vector<double> field_peaks(const Contents& contents, const Layout& element) {
  return summarise_fields<Peak>(contents, element);
}

bool has_one_sign(const Contents& contents, const Layout& element) {
  return !has_floats(element) || std::ranges::max(summarise_fields<Signs>(contents, element)) < 2;
}

}  // namespace warpdiff::detail
