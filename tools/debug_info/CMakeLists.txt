warpdiff_add_part(warpdiff_debug_info
  FOLDERS .
  LIBRARIES warpdiff_core PkgConfig::warpdiff_dw PkgConfig::warpdiff_xxhash)
