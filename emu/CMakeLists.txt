warpdiff_add_part(warpdiff_emu HOT
  SOURCES
    emulator.cpp host_branches.cpp identify.cpp sample.cpp trials.cpp
    debugger/finding_stops.cpp debugger/replay.cpp debugger/tracer.cpp debugger/trap.cpp
    engine/access.cpp engine/access_hooks.cpp engine/block.cpp engine/block_queue.cpp
    engine/call_hooks.cpp engine/device_memory.cpp engine/engine.cpp engine/fiber.cpp engine/interrupts.cpp
    engine/library_hooks.cpp engine/loaded_image.cpp engine/mapping.cpp engine/math_hooks.cpp
    engine/asynchronous_copies.cpp engine/atomics.cpp engine/prefetcher.cpp engine/print_log.cpp
    engine/arenas.cpp engine/thread_order.cpp engine/region_loader.cpp
    engine/run.cpp engine/runtime_calls.cpp engine/shared_memory.cpp engine/stall_watch.cpp
    engine/symbolizer.cpp engine/undefined_hooks.cpp engine/warp.cpp engine/worker.cpp
    checks/alignment.cpp checks/arithmetic.cpp checks/barriers.cpp checks/bounds.cpp
    checks/evidence.cpp checks/launch_limits.cpp checks/layout.cpp checks/pointers.cpp
    checks/progress.cpp checks/restrict_alias.cpp
    checks/skip_watch.cpp checks/stops.cpp checks/uninitialized.cpp
    checks/uncarried_variables.cpp checks/unseen_writes.cpp checks/warp_masks.cpp
    checks/races/access_list.cpp checks/races/brief_histories.cpp checks/races/clock.cpp
    checks/races/detector.cpp checks/races/explanation.cpp checks/races/history.cpp
    checks/races/idioms.cpp checks/races/messages.cpp checks/races/ordering.cpp
    checks/races/publications.cpp checks/races/races.cpp checks/races/screen.cpp
    checks/races/word_access.cpp checks/races/word_history.cpp
  LIBRARIES warpdiff_core warpdiff_system Boost::headers PkgConfig::warpdiff_dw TBB::tbb Threads::Threads
            ${CMAKE_DL_LIBS})
