warpdiff_add_gpu_test(harness_test
  SOURCES access_forms_test.cu excuses_test.cu memory_test.cu settings_test.cu traps_test.cu
  LIBRARIES test_support)
warpdiff_add_gpu_test(host_branches_test
  SOURCES host_branches_test.cu
  LIBRARIES test_support
  HOST_BRANCHES)

# Other tests run these. The fake driver's GPU is sm_90.
warpdiff_add_test(launcher SOURCES launcher.cu NO_GTEST)
set(newer 120)
if(CUDAToolkit_VERSION VERSION_LESS 12.8)
  set(newer 90)
endif()
warpdiff_add_test(launcher_for_newer_gpu SOURCES launcher.cu ARCHITECTURES ${newer} NO_GTEST)
set_tests_properties(launcher launcher_for_newer_gpu PROPERTIES DISABLED ON)

warpdiff_add_unit_test(modes_test
  SOURCES modes_test.cpp
  LIBRARIES warpdiff_compile_step nlohmann_json::nlohmann_json)
add_dependencies(modes_test fake_driver launcher launcher_for_newer_gpu)
target_compile_definitions(modes_test PRIVATE
  LAUNCHER="$<TARGET_FILE:launcher>"
  LAUNCHER_FOR_NEWER_GPU="$<TARGET_FILE:launcher_for_newer_gpu>"
  FAKE_DRIVER_FOLDER="$<TARGET_FILE_DIR:fake_driver>")
