warpdiff_add_part(warpdiff_device
  FOLDERS . client instrument protocol recording
  LIBRARIES warpdiff_core ${CMAKE_DL_LIBS})

add_executable(warpdiff_worker worker/main.cpp)
warpdiff_own_target(warpdiff_worker)
warpdiff_add_folders(warpdiff_worker worker)
warpdiff_optimise(warpdiff_worker 1)
target_link_libraries(warpdiff_worker PRIVATE warpdiff_device)
set_target_properties(warpdiff_worker PROPERTIES OUTPUT_NAME warpdiff-worker)
