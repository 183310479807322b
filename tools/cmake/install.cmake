# The installed package. Its layout is fixed and relative, so the prefix can be moved.
include(CMakePackageConfigHelpers)

set_target_properties(warpdiff warpdiff_command warpdiff_worker warpdiff_compile PROPERTIES
  INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS warpdiff warpdiff_compile EXPORT warpdiff-targets
  LIBRARY DESTINATION lib
  RUNTIME DESTINATION libexec/warpdiff)
install(TARGETS warpdiff_command EXPORT warpdiff-targets RUNTIME DESTINATION bin)
install(TARGETS warpdiff_audit LIBRARY DESTINATION lib/warpdiff)
install(TARGETS warpdiff_worker RUNTIME DESTINATION bin)
install(FILES "${warpdiff_build_prefix}/lib/warpdiff-wrap.rsp" DESTINATION lib)

install(FILES emu/debugger/extension.py RENAME libwarpdiff.so-gdb.py DESTINATION lib)

install(DIRECTORY include/warpdiff DESTINATION include)
install(DIRECTORY emu/source/cuda DESTINATION share/warpdiff/emu/source)
install(FILES emu/engine/operations.hpp DESTINATION share/warpdiff/emu/engine)
install(FILES device/worker/helper_kernels.cuh DESTINATION share/warpdiff/device/worker)

write_basic_package_version_file("${warpdiff_BINARY_DIR}/package/warpdiff-config-version.cmake"
  COMPATIBILITY SameMinorVersion)
install(EXPORT warpdiff-targets NAMESPACE warpdiff:: DESTINATION lib/cmake/warpdiff)
install(FILES
  tools/cmake/compile_step.cmake
  tools/cmake/cuda_targets.cmake
  tools/cmake/platform.cmake
  tools/cmake/warpdiff_add_test.cmake
  "${warpdiff_BINARY_DIR}/package/warpdiff-config-version.cmake"
  DESTINATION lib/cmake/warpdiff)
configure_file(tools/cmake/package.cmake package/config.cmake @ONLY)
install(FILES "${warpdiff_BINARY_DIR}/package/config.cmake" RENAME warpdiff-config.cmake
        DESTINATION lib/cmake/warpdiff)

if(PROJECT_IS_TOP_LEVEL)
  include(tools/cmake/packaging.cmake)
endif()
