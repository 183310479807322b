file(GLOB examples CONFIGURE_DEPENDS "[0-9]*.cu")
warpdiff_add_gpu_test(examples SOURCES ${examples})
warpdiff_add_gpu_test(tensor_cores SOURCES tensor_cores/tensor_cores.cu ARCHITECTURES 90a)

warpdiff_add_gpu_test(demo SOURCES demo.cu NO_GTEST)
