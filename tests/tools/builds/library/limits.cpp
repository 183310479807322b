// Not for clang-tidy: it needs the settings in CMakeLists.txt.

int bias_on_host() {
  return FILTER_BIAS;
}
