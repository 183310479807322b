warpdiff_add_part(warpdiff_report
  SOURCES escaping.cpp excerpts.cpp identity.cpp journal.cpp json.cpp json_reader.cpp phrases.cpp
          cuda_gdb.cpp record_file.cpp report.cpp terminal.cpp test_record.cpp test_run.cpp text.cpp
  LIBRARIES warpdiff_core warpdiff_system fmt::fmt nlohmann_json::nlohmann_json)

# What only the warpdiff command needs.
warpdiff_add_part(warpdiff_run_formats
  SOURCES junit.cpp kind_summaries.cpp sarif.cpp source_paths.cpp
          html/drawing.cpp html/findings.cpp html/histogram.cpp html/listings.cpp html/maps.cpp
          html/page.cpp html/style.cpp
  LIBRARIES warpdiff_report PkgConfig::warpdiff_xxhash)
target_compile_definitions(warpdiff_run_formats PRIVATE WARPDIFF_VERSION="${warpdiff_VERSION}")
