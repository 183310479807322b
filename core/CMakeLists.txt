warpdiff_add_part(warpdiff_core
  FOLDERS model findings findings/facts os ptx
  LIBRARIES fmt::fmt nlohmann_json::nlohmann_json PkgConfig::warpdiff_xxhash
            PkgConfig::warpdiff_zstd Threads::Threads)

# Apart from warpdiff_core, so that warpdiff-worker does not depend on elfutils.
warpdiff_add_part(warpdiff_elf FOLDERS os/elf LIBRARIES warpdiff_core PkgConfig::warpdiff_dw)
