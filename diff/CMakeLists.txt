add_subdirectory(comparison)
add_subdirectory(writes)

warpdiff_add_part(warpdiff_harness
  SOURCES allocation.cpp buffer.cpp causes.cpp check_launch.cpp excuses.cpp experiments.cpp
          device_variables.cpp element_types.cpp host_view.cpp memory_afterwards.cpp reach.cpp
          findings.cpp gpu_errors.cpp gpu_side.cpp harness.cpp launch_memo.cpp order_spread.cpp outputs.cpp
          rebuild.cpp saved_launch.cpp sensitivity.cpp setup.cpp undefined_values.cpp witness_findings.cpp
          witness_runs.cpp witness_stops.cpp witness_writers.cpp witnesses.cpp
          cuda_gdb_script.cpp outputs_on_host.cpp reference.cpp write_diff.cpp write_probe.cpp suppressions.cpp
  LIBRARIES warpdiff_comparison warpdiff_device warpdiff_emu warpdiff_npy warpdiff_report
            warpdiff_writes)
