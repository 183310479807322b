#pragma once

#include <deque>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "tools/debug_info/debug_index.hpp"
#include "tools/debug_info/type.hpp"

namespace warpdiff::detail {

/// Turns one file's DWARF types into Types, which live as long as the reader.
class TypeReader {
 public:
  explicit TypeReader(const DebugIndex& index) : index_(index) {}
  TypeReader(const TypeReader&) = delete;
  TypeReader& operator=(const TypeReader&) = delete;

  /// The type of a variable or parameter.
  const Type& type_of(const Die& entry);
  /// With packs expanded. One that has no name is called by its position: "#2".
  std::vector<TypedName> parameters_of(const Die& function);

 private:
  /// A pointer whose target is yet to be read. Targets wait until no type is half read, since
  /// they may lead back to one.
  struct OpenPointer {
    Type* pointer;
    Die die;
  };

  const Type& read_type_of(const Die& entry);
  [[nodiscard]] std::string name_of_type(const Die& entry) const;
  void read(const Die& die, Type& type);
  void read_base(const Die& die, Type& type);
  void read_array(const Die& die, Type& type);
  void read_record(const Die& die, Type& type);
  std::optional<Member> read_member(const Die& die);
  void make_complex(Type& type);

  const DebugIndex& index_;
  const Type void_{.name = "void"};
  std::deque<Type> types_;
  std::unordered_map<const void*, const Type*> by_identity_;
  std::vector<OpenPointer> open_pointers_;
};

}  // namespace warpdiff::detail
