// Not for clang-tidy: it needs the settings in kernels/CMakeLists.txt.

#include <kernels.hpp>

#include <warpdiff/gtest.hpp>

TEST(Library, IsCheckedThroughItsLauncher) {
  warpdiff::Harness h;
  auto out = h.buffer<int>("out", 64);
  EXPECT_TRUE(warpdiff::is_clean(h.observe([&] { fill(out.data(), 64, 100); })));
  EXPECT_EQ(out.to_vector(), std::vector<int>(64, LARGEST));
}

TEST(Library, OverrunsWhatItsPlainSourceAllocated) {
  warpdiff::Harness h;
  const warpdiff::Report report = h.observe([] { fill(allocate(40), 40, 1); });
  EXPECT_TRUE(report.has(warpdiff::Kind::out_of_bounds)) << report.text();
  EXPECT_NE(report.text().find("allocate.cpp"), std::string::npos) << report.text();
}
