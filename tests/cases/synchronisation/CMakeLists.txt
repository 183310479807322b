warpdiff_add_gpu_test(mutation_test
  SOURCES mutation_block_test.cu mutation_grid_test.cu
  LIBRARIES test_support instrumentation_audit)
warpdiff_add_gpu_test(synchronisation_test
  SOURCES divergence_test.cu idioms_test.cu large_test.cu messages_test.cu
          progress_test.cu races_test.cu undefined_test.cu
  LIBRARIES test_support instrumentation_audit)
add_ptx_runs(mutation_test synchronisation_test)
