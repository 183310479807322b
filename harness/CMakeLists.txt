warpdiff_add_part(warpdiff_compare FOLDERS compare LIBRARIES warpdiff_core TBB::tbb)

warpdiff_add_part(warpdiff_report FOLDERS report LIBRARIES warpdiff_core)

# The formats that only the warpdiff command writes.
warpdiff_add_part(warpdiff_report_formats
  FOLDERS report/formats report/formats/html
  LIBRARIES warpdiff_report PkgConfig::warpdiff_xxhash)
target_compile_definitions(warpdiff_report_formats PRIVATE WARPDIFF_VERSION="${warpdiff_VERSION}")

warpdiff_add_part(warpdiff_harness
  FOLDERS context context/memory
          cudart cudart/binding cudart/libraries
          order
          pipeline
          explain
          explore npy
  LIBRARIES warpdiff_compare warpdiff_device warpdiff_emu warpdiff_report warpdiff_runtime_names
            rapidcheck Eigen3::Eigen)

# The names of CUDA's errors are those of the toolkit at hand.
find_file(WARPDIFF_DRIVER_TYPES driver_types.h PATHS ${CUDAToolkit_INCLUDE_DIRS} NO_DEFAULT_PATH
          NO_CACHE REQUIRED)
file(STRINGS "${WARPDIFF_DRIVER_TYPES}" errors REGEX "^ *cuda(Success|Error[A-Za-z0-9]+) *=")
list(TRANSFORM errors REPLACE "^ *([A-Za-z0-9]+).*" "ErrorText{\\1, \"\\1\"},\n")
string(CONCAT errors ${errors})
file(CONFIGURE OUTPUT "${warpdiff_BINARY_DIR}/generated/error_names.inc" CONTENT "${errors}" @ONLY)
