warpdiff_add_part(warpdiff_emu HOT
  FOLDERS . engine checks checks/races source debugger
  LIBRARIES warpdiff_elf Boost::headers TBB::tbb ${CMAKE_DL_LIBS})
