#include <gmock/gmock.h>

#include "core/ptx/statement.hpp"

namespace warpdiff::detail::inline core::ptx {
namespace {

using Kind = Operand::Kind;

class PtxStatement : public testing::Test {
 protected:
  Statement parse(std::string_view text) {
    tokens_ = tokenize(text);
    Tokens rest = tokens_;
    return take_statement(rest);
  }

 private:
  std::vector<Token> tokens_;
};

TEST_F(PtxStatement, HasAGuardAnOpcodeModifiersAndOperands) {
  const Statement load = parse("@!%p1 ld.shared::cta.v2.u32 {%r1, _}, [tile+-4];");
  EXPECT_EQ(text_of(load.guard), "@!%p1");
  EXPECT_TRUE(load.has_opcode("ld"));
  EXPECT_EQ(text_of(load.modifiers), ".shared::cta.v2.u32");
  EXPECT_TRUE(load.has_modifier(".v2"));
  EXPECT_EQ(load.operands.at(0).elements().at(1).text(), "_");
  const AddressParts address = load.operands.at(1).address_parts().value();
  EXPECT_EQ(address.base, "tile");
  EXPECT_EQ(text_of(address.offset), "+-4");
}

TEST_F(PtxStatement, TellsTheKindsOfOperandApart) {
  const Statement statement = parse("op %r1|%p1, %r2, 0f3F800000, [t, {%f1}], {a}, (), %tid.x;");
  std::vector<Kind> kinds;
  for (const Operand& operand : statement.operands) {
    kinds.push_back(operand.kind);
  }
  EXPECT_THAT(kinds, testing::ElementsAre(Kind::pair, Kind::name, Kind::number, Kind::address,
                                          Kind::vector, Kind::list, Kind::expression));
  EXPECT_TRUE(statement.guard.empty());
  EXPECT_EQ(statement.operands[0].elements().at(1).text(), "%p1");
  EXPECT_FALSE(statement.operands[3].address_parts());
  EXPECT_EQ(statement.operands[3].elements().at(1).kind, Kind::vector);
}

}  // namespace
}  // namespace warpdiff::detail::inline core::ptx
