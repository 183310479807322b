#include "tools/compile/variants.hpp"

#include <algorithm>

#include "core/findings/kinds.hpp"
#include "tools/compile/options.hpp"

namespace warpdiff::detail {
namespace {

class NvccOptions {
 public:
  explicit NvccOptions(const Arguments& arguments) : options_(parse_nvcc_options(arguments)) {}

  [[nodiscard]] bool has(std::string_view name) const {
    return std::ranges::find(options_, name, &Option::name) != options_.end();
  }

  /// The last value that a true-or-false option is given.
  [[nodiscard]] bool is_on(std::string_view name, bool by_default) const {
    bool on = by_default;
    for (const Option& option : options_) {
      on = option.name == name ? option.value == "true" : on;
    }
    return on;
  }

  [[nodiscard]] Arguments without(std::initializer_list<std::string_view> names) const {
    Arguments words;
    for (const Option& option : options_) {
      if (!option.is_any(names)) {
        words = join({words, option.words});
      }
    }
    return words;
  }

 private:
  std::vector<Option> options_;
};

}  // namespace

std::vector<Variant> variants_of(const Arguments& nvcc_options) {
  const NvccOptions options(nvcc_options);
  const bool fast = options.has("-use_fast_math");
  std::vector<Variant> variants;
  if (options.is_on("-fmad", true)) {
    variants.push_back({.cause = to_string(Cause::fma_contraction),
                        .change = "with --fmad=false",
                        .options = join({options.without({"-fmad"}), {"-fmad=false"}})});
  }
  if (options.is_on("-ftz", fast)) {
    variants.push_back({.cause = to_string(Cause::flush_to_zero),
                        .change = "with --ftz=false",
                        .options = join({options.without({"-ftz"}), {"-ftz=false"}})});
  }
  if (fast || !options.is_on("-prec-div", true) || !options.is_on("-prec-sqrt", true)) {
    variants.push_back({.cause = to_string(Cause::fast_math),
                        .change = "without fast math",
                        .options = options.without({"-use_fast_math", "-prec-div", "-prec-sqrt"})});
  }
  const bool debug = options.has("-G");
  variants.push_back(
      {.cause = to_string(Cause::optimization),
       .change = debug ? "without -G" : "with -G",
       .options = join({options.without({"-G", "-dopt"}), debug ? Arguments{} : Arguments{"-G"}})});
  return variants;
}

}  // namespace warpdiff::detail
