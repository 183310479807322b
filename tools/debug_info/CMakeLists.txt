warpdiff_add_part(warpdiff_debug_info
  FOLDERS .
  LIBRARIES warpdiff_elf)
