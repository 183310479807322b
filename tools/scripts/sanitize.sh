# shellcheck shell=bash disable=SC2154 # ./dev sets root and build.
# Part of ./dev: runs the runtime's tests under AddressSanitizer and UBSan. The library, the worker
# and their unit tests are built again. The programs that run kernels take most of a build, so they
# are the ordinary build's, with that library loaded in place of their own.

# ASan's checks of locals are off, since it does not know the fibers' stacks.
sanitizer_flags='-fsanitize=address,undefined -fno-sanitize-recover=all --param=asan-stack=0'

# Beside those that have the label `gpu`. many_launches_on_fake_driver is not among them, since ASan
# itself grows with each thread that there has been.
more_kernel_tests=(binding_test hidden_bugs_test program_test worker_on_fake_driver)

# It starts compilers, which must not inherit ASan.
unsanitized_program=programs_test

run_sanitized_unit_tests() {
  local build=$build/sanitized
  local cmake_options=("-DCMAKE_CXX_FLAGS=$sanitizer_flags")
  WARPDIFF_WERROR=OFF configure
  cmake --build "$build" --target warpdiff sanitized_tests
  run_ctest -L sanitized
}

run_kernel_tests_on_sanitized_library() {
  local names
  mapfile -t names < <(gpu_tests | jq -r .name | grep -vx "$unsanitized_program")
  # CTest runs under ASan too, so leaks are not looked for. Freed memory that ASan held back would
  # count against the tests' limits.
  ASAN_OPTIONS=detect_leaks=0:quarantine_size_mb=1 \
    LD_PRELOAD="$(c++ -print-file-name=libasan.so) $build/sanitized/lib/libwarpdiff.so" \
    run_ctest -R "$(any_of "${names[@]}" "${more_kernel_tests[@]}")"
}

command_sanitize() {
  configure jq
  cmake --build "$build"
  run_sanitized_unit_tests
  run_kernel_tests_on_sanitized_library
}
