warpdiff_add_part(warpdiff_emu HOT
  FOLDERS . engine checks checks/races source ptx ptx/asynchronous debugger
  LIBRARIES warpdiff_elf Boost::headers TBB::tbb ${CMAKE_DL_LIBS})

# The PTX executor's arithmetic never fuses a product with a sum. Its lane loops vectorise only if
# they need not keep errno and the exception flags.
warpdiff_add_part(warpdiff_ptx_arithmetic HOT FOLDERS ptx/arithmetic LIBRARIES warpdiff_core)
target_compile_options(warpdiff_ptx_arithmetic PRIVATE
  -ffp-contract=off -fno-math-errno -fno-trapping-math)
target_link_libraries(warpdiff_emu PUBLIC warpdiff_ptx_arithmetic)
