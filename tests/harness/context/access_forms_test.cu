// However a kernel touches memory, the bounds check and the race check see it, at the right line.

#include <cstring>

#include "../../cases/accesses.hpp"

namespace {

using namespace cases;
using testing::Contains;
using testing::ElementsAre;
using warpdiff::Kind;
using warpdiff::Report;

struct Triple {
  int x, y, z;
};

struct Pair {
  short low, high;
};

struct Cell {
  float4 quad;
  double real64;
  long long int64;
  float2 twin;
  Triple triple;
  Pair pair;
  float real32;
  int int32;
  int words[5];
  short int16;
  char int8;
};

__device__ int sum_of(Triple triple) {
  return triple.x + triple.y + triple.z;
}

__device__ __noinline__ int product_of(Triple triple) {
  return triple.x * triple.y * triple.z;
}

__device__ __noinline__ int sum_of_rotations(Triple triple, int turns) {
  return turns == 0 ? 0 : triple.x + sum_of_rotations({triple.y, triple.z, triple.x}, turns - 1);
}

__device__ __noinline__ int difference_of(Pair pair) {
  return pair.high - pair.low;
}

__device__ __noinline__ Triple triple_of(int value) {
  return {value, value + 1, value + 2};
}

__device__ __noinline__ Pair pair_of(short value) {
  return {value, value};
}

__device__ int read_inline(const int* inline_source) {
  return *inline_source;
}

__device__ void write_inline(int* inline_target) {
  *inline_target = 1;
}

__device__ __noinline__ int read_called(const int* called_source) {
  return *called_source;
}

__device__ __noinline__ void write_called(int* called_target) {
  *called_target = 1;
}

template <class T>
__device__ T read_generic(const T& generic_source) {
  return generic_source;
}

template <class T>
__device__ void write_generic(T& generic_target) {
  generic_target = 1;
}

/// The other values that an access may use. None of them is known at compile time.
struct Operands {
  Cell own;
  int value;
  std::size_t bytes;
};

// Each form of access is on a line of its own, so that a report's line identifies the form.
// clang-format off
__device__ void read_in_form(int form, Cell& cell, Operands& with) {
  Cell& own = with.own;
  int (*volatile through_a_pointer)(Triple) = product_of;
  const auto read_lambda = [&] {
    return cell.words[4];
  };
  switch (form) {
    case 0: own.int8 = cell.int8; break;
    case 1: own.int16 = cell.int16; break;
    case 2: own.int32 = cell.int32; break;
    case 3: own.int64 = cell.int64; break;
    case 4: own.real32 = cell.real32; break;
    case 5: own.real64 = cell.real64; break;
    case 6: own.twin = cell.twin; break;
    case 7: own.quad = cell.quad; break;
    case 8: own.triple = cell.triple; break;
    case 9: own = cell; break;
    case 10: own.int32 = sum_of(cell.triple); break;
    case 11: own.int32 = product_of(cell.triple); break;
    case 12: own.int32 = difference_of(cell.pair); break;
    case 13: memcpy(&own.int32, &cell.real32, 4); break;
    case 14: memcpy(own.words, cell.words, 20); break;
    case 15: memcpy(own.words, cell.words, with.bytes); break;
    case 16: own.int32 = static_cast<volatile int&>(cell.int32); break;
    case 17: own.int32 = read_inline(&cell.int32); break;
    case 18: own.int32 = read_called(&cell.int32); break;
    case 19: own.int32 = read_generic(cell.int32); break;
    case 20: own.int32 = read_lambda(); break;
    case 21: own.int32 = through_a_pointer(cell.triple); break;
    case 22: own.int32 = sum_of_rotations(cell.triple, with.value); break;
    case 23: own.int32 = __ldg(&cell.int32); break;
    case 24: own.quad = __ldg(&cell.quad); break;
  }
}

__device__ void write_in_form(int form, Cell& cell, Operands& with) {
  Cell& own = with.own;
  Triple (*volatile through_a_pointer)(int) = triple_of;
  const auto write_lambda = [&] {
    cell.words[4] = 1;
  };
  switch (form) {
    case 0: cell.int8 = 1; break;
    case 1: cell.int16 = 1; break;
    case 2: cell.int32 = 1; break;
    case 3: cell.int64 = 1; break;
    case 4: cell.real32 = 1; break;
    case 5: cell.real64 = 1; break;
    case 6: cell.twin = make_float2(1, 2); break;
    case 7: cell.quad = make_float4(1, 2, 3, 4); break;
    case 8: cell.triple = own.triple; break;
    case 9: cell = own; break;
    case 10: cell.triple = triple_of(with.value); break;
    case 11: cell.pair = pair_of(with.value); break;
    case 12: cell.triple = {}; break;
    case 13: memcpy(&cell.real32, &with.value, 4); break;
    case 14: memcpy(cell.words, own.words, 20); break;
    case 15: memcpy(cell.words, own.words, with.bytes); break;
    case 16: memset(&cell.int32, 0, 4); break;
    case 17: memset(cell.words, 1, 20); break;
    case 18: memset(cell.words, 1, with.bytes); break;
    case 19: static_cast<volatile int&>(cell.int32) = 1; break;
    case 20: sincosf(with.value, &cell.real32, &own.real32); break;
    case 21: sincosf(with.value, &own.real32, &cell.real32); break;
    case 22: own.real32 = frexpf(with.value, &cell.int32); break;
    case 23: own.real32 = modff(with.value, &cell.real32); break;
    case 24: write_inline(&cell.int32); break;
    case 25: write_called(&cell.int32); break;
    case 26: write_generic(cell.int32); break;
    case 27: write_lambda(); break;
    case 28: cell.triple = through_a_pointer(with.value); break;
  }
}

__device__ void update_in_form(int form, Cell& cell, Operands& with) {
  switch (form) {
    case 0: atomicAdd(&cell.int32, 1); break;
    case 1: atomicAdd(&cell.real32, 1.0F); break;
    case 2: atomicAdd(&cell.real64, 1.0); break;
    case 3: atomicExch(&cell.int32, 1); break;
    case 4: atomicCAS(&cell.int32, with.value, 1); break;
    case 5: atomicMax(&cell.int64, 1LL); break;
  }
}
// clang-format on

using warpdiff::Operation;

struct Form {
  Operation operation;
  int number;
};

__device__ void touch(Form form, Cell& cell, Operands& with) {
  if (form.operation == Operation::read) {
    read_in_form(form.number, cell, with);
  } else if (form.operation == Operation::write) {
    write_in_form(form.number, cell, with);
  } else {
    update_in_form(form.number, cell, with);
  }
}

enum class Memory { global, shared };

constexpr int cell_count = 2;

/// Thread 0 touches a cell. Thread 1, if there is one, overwrites cell 1 at the same time.
__global__ void touch_cell(Form form, Memory memory, Cell* cells, int index, Operands* operands) {
  __shared__ Cell tile[cell_count];
  if (threadIdx.x == 0) {
    memset(tile, 0, sizeof tile);
  }
  __syncthreads();
  Cell* chosen = memory == Memory::shared ? tile : cells;
  if (threadIdx.x == 0) {
    touch(form, chosen[index], *operands);
  } else {
    memset(&chosen[1], 0x55, sizeof(Cell));
  }
}

struct Case {
  Form form;
  Memory memory;
};

constexpr int read_forms = 25;
constexpr int first_global_only_read = 23;
constexpr int write_forms = 29;
constexpr int atomic_forms = 6;

std::vector<Case> all_cases() {
  std::vector<Case> all;
  for (const Memory memory : {Memory::global, Memory::shared}) {
    const auto add = [&](Operation operation, int count) {
      for (int number = 0; number < count; ++number) {
        all.push_back({{operation, number}, memory});
      }
    };
    add(Operation::read, memory == Memory::global ? read_forms : first_global_only_read);
    add(Operation::write, write_forms);
    add(Operation::atomic, atomic_forms);
  }
  return all;
}

/// The source text that the report should show: the form's own line, or that of a helper it calls.
std::string source_of(Form form) {
  struct InHelper {
    Form form;
    const char* source;
  };
  constexpr InHelper helpers[] = {
      {{Operation::read, 17}, "*inline_source"},
      {{Operation::read, 18}, "*called_source"},
      {{Operation::read, 19}, "return generic_source"},
      {{Operation::read, 20}, "return cell.words[4]"},
      {{Operation::write, 24}, "*inline_target"},
      {{Operation::write, 25}, "*called_target"},
      {{Operation::write, 26}, "generic_target = 1"},
      {{Operation::write, 27}, "cell.words[4] = 1"},
  };
  for (const InHelper& helper : helpers) {
    if (helper.form.operation == form.operation && helper.form.number == form.number) {
      return helper.source;
    }
  }
  return "case " + std::to_string(form.number) + ":";
}

class AccessForm : public testing::TestWithParam<Case> {
 protected:
  static Report run(unsigned threads, int index) {
    warpdiff::Options options;
    options.gpu = warpdiff::GpuMode::off;
    warpdiff::Harness h(options);
    auto cells = h.buffer("cells", std::vector<Cell>(cell_count));
    auto operands = h.buffer<Operands>("operands", {Operands{{}, 3, 12}});
    return h.run({1, threads}, touch_cell, GetParam().form, GetParam().memory, cells.data(), index,
                 operands.data());
  }

  static testing::Matcher<const warpdiff::Access&> is_the_access_to(int index) {
    const auto& [form, memory] = GetParam();
    return is_access(to_string(form.operation) + (memory == Memory::shared ? " tile[" : " cells[") +
                         std::to_string(index) + "] by (0,0,0) (0,0,0)",
                     source_of(form));
  }
};

TEST_P(AccessForm, IsSeenByTheBoundsCheck) {
  EXPECT_TRUE(has_no_findings(run(1, cell_count - 1)));
  EXPECT_THAT(only_error(run(1, cell_count), Kind::out_of_bounds).accesses,
              ElementsAre(is_the_access_to(cell_count)));
}

TEST_P(AccessForm, IsSeenByTheRaceCheck) {
  EXPECT_TRUE(has_no_findings(run(2, 0)));
  EXPECT_THAT(only_error(run(2, 1), Kind::data_race).accesses, Contains(is_the_access_to(1)));
}

std::string name_of(const testing::TestParamInfo<Case>& info) {
  const auto& [form, memory] = info.param;
  return (memory == Memory::shared ? "shared_" : "global_") + to_string(form.operation) + "_" +
         std::to_string(form.number);
}

INSTANTIATE_TEST_SUITE_P(Every, AccessForm, testing::ValuesIn(all_cases()), name_of);

}  // namespace
