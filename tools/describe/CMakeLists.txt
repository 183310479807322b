warpdiff_add_part(warpdiff_describe
  SOURCES
    code_hash.cpp conflicts.cpp debug_index.cpp describe.cpp device_runtime.cpp die.cpp
    flatten.cpp kernels.cpp layout_difference.cpp matching.cpp object_file.cpp pointees.cpp
    program.cpp ptxas_log.cpp spelling.cpp type_reader.cpp variables.cpp
  LIBRARIES warpdiff_ptx fmt::fmt PkgConfig::warpdiff_dw PkgConfig::warpdiff_xxhash)
