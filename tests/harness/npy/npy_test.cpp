#include <cuda_fp16.h>
#include <gmock/gmock.h>

#include <cstdint>
#include <filesystem>
#include <numeric>
#include <random>

#include <warpdiff/error.hpp>
#include <warpdiff/npy.hpp>

#include "core/os/files.hpp"
#include "harness/npy/npy.hpp"

namespace warpdiff::detail::harness {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

struct Record {
  std::uint8_t tag;
  float xy[2];
  std::int16_t size;
};

std::string numpy_file(const std::string& name) {
  return NUMPY_FILES "/" + name + ".npy";
}

std::string with_header(const std::string& header, std::size_t data_bytes = 0) {
  return std::string("\x93NUMPY\1\0", 8) + static_cast<char>(header.size() % 256) +
         static_cast<char>(header.size() / 256) + header + std::string(data_bytes, '\0');
}

std::string with_shape(const std::string& shape, std::size_t data_bytes = 0) {
  return with_header("{'descr': '<f4', 'fortran_order': False, 'shape': " + shape + "}",
                     data_bytes);
}

class Npy : public testing::Test {
 protected:
  template <class T>
  Buffer<T> from_numpy(const std::string& name) {
    return load_npy<T>(h, name, numpy_file(name));
  }

  template <class T = float>
  Buffer<T> from_bytes(const std::string& bytes) {
    std::filesystem::remove(path);  // Overwriting would wait for the disk.
    write_text(path, bytes);
    return load_npy<T>(h, "in", path);
  }

  void expect_refused(const std::string& bytes, const std::string& cause) {
    EXPECT_THAT([&] { return from_bytes(bytes); },
                ThrowsMessage<Error>(testing::AllOf(HasSubstr(path), HasSubstr(cause))));
  }

  Harness h;
  ScratchFolder folder;
  std::string path = folder.path() / "a file.npy";
};

TEST_F(Npy, ReadsEveryVersionByteOrderAndLayout) {
  std::vector<float> counting(24);
  std::iota(counting.begin(), counting.end(), 0.0F);
  for (const char* name : {"float32", "float32_v2_big", "float32_v3_fortran"}) {
    const Buffer<float> buffer = from_numpy<float>(name);
    EXPECT_EQ(buffer.to_vector(), counting) << name;
    EXPECT_THAT(buffer.shape(), ElementsAre(2, 3, 4)) << name;
  }
  const std::vector<__half> halves = from_numpy<__half>("float16_big_fortran").to_vector();
  EXPECT_EQ(std::vector<float>(halves.begin(), halves.end()), counting);
  EXPECT_THAT(from_numpy<std::int64_t>("int64_scalar").to_vector(), ElementsAre(-7));
  EXPECT_THAT(from_numpy<std::uint8_t>("uint8_empty").shape(), ElementsAre(0, 5));
  EXPECT_THAT(from_numpy<bool>("bool").to_vector(), ElementsAre(true, false, true));
}

TEST_F(Npy, ReadsRecordsAsStructs) {
  const Record last = from_numpy<Record>("records_big").to_vector().at(1);
  EXPECT_EQ(last.tag, 5);
  EXPECT_THAT(last.xy, ElementsAre(6, 7));
  EXPECT_EQ(last.size, 8);
}

TEST_F(Npy, KeepsTheShapeOfAnArrayWithNoDimensions) {
  save_npy(path, from_numpy<std::int64_t>("int64_scalar"));
  EXPECT_EQ(read_text(path), read_text(numpy_file("int64_scalar")));
}

TEST_F(Npy, ReadsComplexNumbersAsPairs) {
  const std::string file =
      with_header("{'descr': '<c8', 'fortran_order': False, 'shape': (3,)}", 24);
  EXPECT_EQ(from_bytes<float2>(file).size(), 3);
  EXPECT_THROW(from_bytes<double>(file), Error);
}

TEST(Records, MustHaveTheFieldsOfTheirStruct) {
  const Layout point{"Point", 8, {{".x", Scalar::float32, 0, 4}, {".y", Scalar::float32, 4, 4}}};
  const auto check = [&](const std::string& descr) {
    return [=] {
      require_same_fields(
          parse_npy_header("{'fortran_order': False, 'shape': (), 'descr': " + descr + "}").element,
          point);
    };
  };
  for (const char* descr :
       {"'<c8'", "'|V8'", "[('a', '<f4'), ('b', '>f4')]", "[('v', '<f4', (2,))]"}) {
    EXPECT_NO_THROW(check(descr)()) << descr;
  }
  for (const auto& [descr, cause] :
       {std::pair("[('x', '<f4'), ('y', '<i4')]", "int32 at byte 4, where Point has float32"),
        {"[('x', '<f8')]", "float64 at byte 0, where Point has float32 at byte 4"},
        {"[('x', '<f4'), ('', '|V4')]", "padding at byte 4"},
        {"[('y', '<f4'), ('x', '<f4')]", "`x` at byte 4"}}) {
    EXPECT_THAT(check(descr), ThrowsMessage<std::invalid_argument>(HasSubstr(cause)));
  }
}

TEST_F(Npy, ReadsHeadersOfOtherWriters) {
  const std::string header = R"({"shape":(2L,1L),u'fortran_order':True , 'descr':"=f4"})";
  EXPECT_THAT(from_bytes(with_header(header, 8)).shape(), ElementsAre(2, 1));
}

TEST_F(Npy, WritesWhatNumPyWrites) {
  save_npy(path, from_numpy<float>("float32_v3_fortran"));
  EXPECT_EQ(read_text(path), read_text(numpy_file("float32")));
  save_npy(path, from_numpy<bool>("bool"));
  EXPECT_EQ(read_text(path), read_text(numpy_file("bool")));
  save_npy(path, from_numpy<std::uint8_t>("uint8_empty"));
  EXPECT_EQ(read_text(path), read_text(numpy_file("uint8_empty")));
}

TEST_F(Npy, WritesAStructsMembersAndPadding) {
  const Layout layout{"Record",
                      sizeof(Record),
                      {{".tag", Scalar::unsigned_integer, 0, 1},
                       {".xy", Scalar::float32, 4, 4, 2},
                       {".size", Scalar::signed_integer, 12, 2}}};
  write_npy(path, layout, {3}, Bytes(3 * sizeof(Record)));
  EXPECT_THAT(read_text(path), HasSubstr("[('tag', '|u1'), ('', '|V3'), ('xy', '<f4', (2,)), "
                                         "('size', '<i2'), ('', '|V2')]"));
  EXPECT_EQ(load_npy<Record>(h, "back", path).size(), 3);
}

TEST_F(Npy, NamesWhatIsWrong) {
  expect_refused(read_text(numpy_file("int64_scalar")), "it holds int64, but float32 was asked");
  expect_refused(read_text(numpy_file("records_big")), "it holds records of 16 bytes");
  expect_refused(read_text(numpy_file("text")), "not numbers");
  expect_refused("1,2,3\n4,5,6\n", "not a .npy file");
  expect_refused("PK\3\4....", ".npz");
  expect_refused(std::string("\x93NUMPY\4\0", 8), "version 4.0");
  expect_refused(with_shape("(2, 3)", 23), "shape (2, 3) takes 24 bytes, and only 23 are left");
  expect_refused(with_shape("(2,)", 12), "4 bytes follow");
  expect_refused(with_shape("(1000000000000,)"), "takes 4000000000000 bytes");
  expect_refused(with_shape("(4294967296, 4294967296)"), "too large for any memory");
  expect_refused(with_shape("(0, 4294967296, 4294967296)"), "too large for any memory");
  expect_refused(with_shape("(-1,)"), "negative");
  expect_refused(with_shape("(99999999999999999999,)"), "over 2^64");
  expect_refused(with_shape("(1.5,)"), "header is damaged");
  expect_refused(with_header("{'descr': '<f4', 'shape': ()}", 4), "no `fortran_order`");
  EXPECT_THAT([&] { return load_npy<float>(h, "in", path + "?"); },
              ThrowsMessage<Error>(HasSubstr("No such file")));
  EXPECT_THAT([&] { return load_npy<float>(h, "in", folder.path()); },
              ThrowsMessage<Error>(HasSubstr("directory")));
  EXPECT_THAT([&] { save_npy(path + "/in.npy", from_numpy<bool>("bool")); },
              ThrowsMessage<Error>(HasSubstr("cannot save")));
}

TEST_F(Npy, RefusesEveryCutFile) {
  const std::string whole = read_text(numpy_file("float32_v2_big"));
  for (std::size_t size = 0; size < whole.size(); ++size) {
    expect_refused(whole.substr(0, size), "cut short");
  }
}

TEST_F(Npy, SurvivesDamagedHeaders) {
  constexpr std::string_view syntax = "0123456789(),[]{}'\"\\<>|Vfc: -L";
  const std::string original = read_text(numpy_file("records_big"));
  const std::size_t data_bytes = 2 * sizeof(Record);
  std::mt19937 random(1);
  int refused = 0;
  for (int round = 0; round < 4000; ++round) {
    std::string bytes = original;
    for (unsigned edits = 1 + random() % 3; edits > 0; --edits) {
      bytes[random() % (bytes.size() - data_bytes)] =
          random() % 4 == 0 ? static_cast<char>(random()) : syntax[random() % syntax.size()];
    }
    try {
      EXPECT_EQ(from_bytes<Record>(bytes).size(), 2) << "round " << round;
    } catch (const Error&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 2000);
  EXPECT_LT(refused, 4000);
}

}  // namespace
}  // namespace warpdiff::detail::harness
