# libwarpdiff.so: all of the runtime's parts, and the one library that a test links.
add_library(warpdiff SHARED)
add_library(warpdiff::warpdiff ALIAS warpdiff)

foreach(part IN ITEMS core elf ptx_arithmetic emu device compare report harness)
  # Every object, since only emulator images refer to the hooks.
  target_sources(warpdiff PRIVATE $<TARGET_OBJECTS:warpdiff_${part}>)
  target_link_libraries(warpdiff PRIVATE $<BUILD_INTERFACE:warpdiff_${part}>)
endforeach()

target_compile_features(warpdiff INTERFACE cxx_std_17)
target_include_directories(warpdiff INTERFACE
  $<BUILD_INTERFACE:${warpdiff_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
# The installed package adds the toolkit that it finds where it is used.
target_include_directories(warpdiff SYSTEM INTERFACE "$<BUILD_INTERFACE:${CUDAToolkit_INCLUDE_DIRS}>")
# Binds the CUDA calls of the objects that the compile step did not make.
target_link_options(warpdiff INTERFACE
  "$<BUILD_INTERFACE:LINKER:@${warpdiff_build_prefix}/lib/warpdiff-wrap.rsp>"
  "$<INSTALL_INTERFACE:LINKER:@$<INSTALL_PREFIX>/lib/warpdiff-wrap.rsp>")
# dlclose must not unload the library, whose threads and signal handlers last until the exit.
target_link_options(warpdiff PRIVATE "LINKER:-z,nodelete")
target_link_options(warpdiff PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_LIST_DIR}/exports.map")
set_target_properties(warpdiff PROPERTIES
  LINKER_LANGUAGE CXX
  LINK_DEPENDS "${CMAKE_CURRENT_LIST_DIR}/exports.map")

set_target_properties(warpdiff warpdiff_compile PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY "${warpdiff_build_prefix}/lib"
  RUNTIME_OUTPUT_DIRECTORY "${warpdiff_build_prefix}/lib")
# gdb looks for a library's extension beside it.
file(GENERATE OUTPUT "${warpdiff_build_prefix}/lib/libwarpdiff.so-gdb.py"
     INPUT "${warpdiff_SOURCE_DIR}/emu/debugger/extension.py")
set_target_properties(warpdiff_command warpdiff_worker PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY "${warpdiff_build_prefix}/bin")
add_dependencies(warpdiff_command warpdiff)
add_dependencies(warpdiff warpdiff_worker)
