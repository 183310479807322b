# Each test builds and runs project/ outside the checkout, as a user would.
function(add_consumer_test route generator)
  add_test(NAME consumer_${route} COMMAND ${CMAKE_COMMAND}
    -Droute=${route} "-Dgenerator=${generator}" -Dconfig=$<CONFIG>
    "-Dwarpdiff_source=${warpdiff_SOURCE_DIR}" "-Dwarpdiff_build=${warpdiff_BINARY_DIR}"
    "-Dcxx=${CMAKE_CXX_COMPILER}" "-Dnvcc=${CUDAToolkit_NVCC_EXECUTABLE}"
    -P "${CMAKE_CURRENT_SOURCE_DIR}/run.cmake")
  set_tests_properties(consumer_${route} PROPERTIES LABELS consumer)
endfunction()

if(WARPDIFF_INSTALL AND warpdiff_IS_TOP_LEVEL)
  add_consumer_test(installed "Unix Makefiles")
  # It starts early, so that other tests keep the remaining cores busy.
  set_tests_properties(consumer_installed PROPERTIES COST 100)
endif()

# This one builds all of warpdiff again, from the last commit, under AddressSanitizer and UBSan.
if(EXISTS "${warpdiff_SOURCE_DIR}/.git")
  add_consumer_test(fetched Ninja)
  set_tests_properties(consumer_fetched PROPERTIES RUN_SERIAL ON)
endif()
