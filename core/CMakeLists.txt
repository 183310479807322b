warpdiff_add_part(warpdiff_core
  FOLDERS model findings findings/facts os ptx
  LIBRARIES fmt::fmt nlohmann_json::nlohmann_json PkgConfig::warpdiff_zstd Threads::Threads)
