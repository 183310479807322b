warpdiff_add_part(warpdiff_device
  SOURCES
    codec.cpp driver_library.cpp live_gpu.cpp recorded_gpu.cpp testimony_codec.cpp wire.cpp
    client/gpu_choice.cpp client/session.cpp client/worker_command.cpp client/worker_process.cpp
    protocol/baselines.cpp protocol/channel.cpp protocol/messages.cpp
    recording/format.cpp recording/key.cpp recording/noise.cpp
    recording/relocation.cpp
    witness/hooks.cpp witness/instructions.cpp witness/instrument.cpp witness/log_hooks.cpp
    witness/module_text.cpp witness/origins.cpp witness/places.cpp witness/witness.cpp
    witness/write_log.cpp
  LIBRARIES warpdiff_ptx fmt::fmt PkgConfig::warpdiff_xxhash warpdiff_system
    Threads::Threads ${CMAKE_DL_LIBS})

add_executable(warpdiff_worker
  worker/buffer_space.cpp worker/captured_output.cpp worker/context.cpp worker/copier.cpp
  worker/driver.cpp worker/guards.cpp worker/main.cpp worker/module.cpp worker/precompiler.cpp
  worker/pulse.cpp worker/runner.cpp)
warpdiff_own_target(warpdiff_worker)
warpdiff_batch_sources(warpdiff_worker)
warpdiff_optimise(warpdiff_worker 1)
target_link_libraries(warpdiff_worker PRIVATE warpdiff_device)
set_target_properties(warpdiff_worker PROPERTIES OUTPUT_NAME warpdiff-worker)
