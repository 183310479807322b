// Not for clang-tidy: only the consumer's build compiles it.

#ifndef WARPDIFF_EMULATOR
#error "WARPDIFF_EMULATOR must be defined wherever the host compiler compiles a test"
#endif

bool lanes_are_right();

int main() {
  return lanes_are_right() ? 0 : 1;
}
