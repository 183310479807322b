add_subdirectory(comparison)
add_subdirectory(writes)

warpdiff_add_part(warpdiff_harness
  SOURCES check_launch.cpp cuda_gdb_script.cpp findings.cpp gpu_errors.cpp gpu_side.cpp harness.cpp
          launch_memo.cpp saved_launch.cpp suppressions.cpp undefined_values.cpp
          memory/allocation.cpp memory/buffer.cpp memory/device_variables.cpp
          memory/element_types.cpp memory/host_view.cpp memory/memory_afterwards.cpp
          memory/reach.cpp memory/setup.cpp
          outputs/causes.cpp outputs/excuses.cpp outputs/experiments.cpp outputs/order_spread.cpp
          outputs/outputs.cpp outputs/outputs_on_host.cpp outputs/rebuild.cpp outputs/reference.cpp
          outputs/sensitivity.cpp
          witness/witness_findings.cpp witness/witness_runs.cpp witness/witness_stops.cpp
          witness/witness_writers.cpp witness/witnesses.cpp witness/write_diff.cpp
          witness/write_probe.cpp
  LIBRARIES warpdiff_comparison warpdiff_device warpdiff_emu warpdiff_npy warpdiff_report
            warpdiff_writes)
