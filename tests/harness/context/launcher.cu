// Runs the launches that its arguments name, with the options that its environment sets, and
// writes each one's report to NAME.json. The fake driver has kernels of the same names.

#include <fstream>
#include <iostream>
#include <string>
#include <vector>

#include <warpdiff/warpdiff.hpp>

extern "C" __global__ void store(int* out, int value) {
  *out = value;
}

/// The fake GPU gives 0 and 1 in turn.
extern "C" __global__ void alternate(int* out) {
  *out = 0;
}

extern "C" __global__ void kill_worker() {}

namespace {

warpdiff::Report launch(const std::string& name) {
  warpdiff::Harness h;
  if (name == "kill_worker") {
    return h.run({1, 1}, kill_worker);
  }
  auto out = h.buffer<int>("out", name == "store_in_2_gib" ? 1 << 29 : 1).partial();
  if (name == "alternate") {
    return h.run({1, 1}, alternate, out.data());
  }
  if (name == "store_at_null") {
    return h.run({1, 1}, store, nullptr, 7);
  }
  return h.run({1, 1}, store, name == "store_past_the_end" ? out.data() + 1 : out.data(), 7);
}

}  // namespace

int main(int count, char** arguments) {
  try {
    for (const std::string& name : std::vector<std::string>(arguments + 1, arguments + count)) {
      std::ofstream(name + ".json") << launch(name).json();
    }
  } catch (const warpdiff::Error& error) {
    std::cout << error.what();
  }
}
