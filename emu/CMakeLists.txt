warpdiff_add_part(warpdiff_emu HOT
  FOLDERS . engine checks checks/races source debugger
  LIBRARIES warpdiff_core Boost::headers PkgConfig::warpdiff_dw TBB::tbb ${CMAKE_DL_LIBS})
