warpdiff_add_gpu_test(vocabulary_test SOURCES integers_test.cu narrow_test.cu reals_test.cu)
warpdiff_add_gpu_test(libraries_test SOURCES libraries_test.cu LIBRARIES GTest::gmock)
warpdiff_add_gpu_test(dependent_launch_test SOURCES dependent_launch_test.cu ARCHITECTURES 80 90)
