warpdiff_add_gpu_test(ptx_kernels_test SOURCES kernels_test.cu LIBRARIES test_support)

add_test_folders()
