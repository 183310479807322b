#pragma once

#include <concepts>
#include <memory>
#include <string>
#include <typeinfo>
#include <utility>
#include <vector>

// A fact is one thing that warpdiff found out, as a struct of typed values: "this index lies
// outside that array". The structs are declared in core/findings/facts/*.hpp, and the .cpp file
// beside each header is the only place that puts them into English.

namespace warpdiff::detail::inline core {

/// What a report says of a fact.
struct Words {
  std::string message;
  /// Further sentences.
  std::vector<std::string> details;
  /// The usual cure.
  std::string help;
};

/// A struct that can be a fact. It may also have `std::string subject() const`, which names what
/// the fact is about, such as a function. Two findings with different subjects are never merged.
template <class T>
concept FactStruct = requires(const T& value) {
  { value.words() } -> std::same_as<Words>;
};

/// Holds any fact struct. The value is immutable, so copies share it.
class Fact {
 public:
  Fact() = default;
  template <FactStruct T>
  Fact(T value) : value_(std::make_shared<const Holder<T>>(std::move(value))) {}

  /// Null unless the fact is a T.
  template <FactStruct T>
  [[nodiscard]] const T* as() const {
    const auto* holder = dynamic_cast<const Holder<T>*>(value_.get());
    return holder != nullptr ? &holder->value : nullptr;
  }

  template <FactStruct T>
  [[nodiscard]] bool is() const {
    return as<T>() != nullptr;
  }

  /// Empty if the struct has no subject().
  [[nodiscard]] std::string subject() const { return value_ ? value_->subject() : ""; }
  /// The name of the struct, followed by its subject if it has one.
  [[nodiscard]] std::string topic() const;

  /// Puts the fact into English. Only render() and the words() of an enclosing fact call this.
  [[nodiscard]] Words wording() const { return value_ ? value_->words() : Words{}; }

 private:
  struct Value {
    virtual ~Value() = default;
    [[nodiscard]] virtual const std::type_info& type() const = 0;
    [[nodiscard]] virtual std::string subject() const = 0;
    [[nodiscard]] virtual Words words() const = 0;
  };

  template <class T>
  struct Holder final : Value {
    explicit Holder(T held) : value(std::move(held)) {}
    [[nodiscard]] const std::type_info& type() const override { return typeid(T); }
    [[nodiscard]] Words words() const override { return value.words(); }
    [[nodiscard]] std::string subject() const override {
      if constexpr (requires { value.subject(); }) {
        return value.subject();
      }
      return {};
    }

    T value;
  };

  std::shared_ptr<const Value> value_;
};

}  // namespace warpdiff::detail::inline core
