warpdiff_add_part(warpdiff_system
  SOURCES compression.cpp file_descriptor.cpp files.cpp process.cpp progress.cpp scratch_folder.cpp
          spawner.cpp whole_files.cpp
  LIBRARIES fmt::fmt PkgConfig::warpdiff_zstd Threads::Threads)
