warpdiff_add_part(warpdiff_compile_step
  SOURCES
    compile.cpp depfile.cpp gpu_pass.cpp hook_calls.cpp host_pass.cpp image_flags.cpp image_link.cpp
    image_pass.cpp options.cpp part.cpp preprocess.cpp settings.cpp variants.cpp
    host_binding.cpp prologues.cpp rewrite/allocations.cpp
    rewrite/declarations.cpp rewrite/edits.cpp rewrite/host_branches.cpp rewrite/inline_ptx.cpp
    rewrite/launches.cpp rewrite/lexer.cpp rewrite/name_lookup.cpp rewrite/outline.cpp rewrite/rewrite.cpp
    rewrite/shared_variables.cpp rewrite/source.cpp rewrite/subscripts.cpp
    rewrite/library_kernels.cpp rewrite/ptx_translation.cpp
  LIBRARIES warpdiff_describe warpdiff_core warpdiff_system fmt::fmt
    warpdiff_runtime_names Threads::Threads)

add_executable(warpdiff_compile main.cpp)
add_executable(warpdiff::compile ALIAS warpdiff_compile)
warpdiff_own_target(warpdiff_compile)
target_link_libraries(warpdiff_compile PRIVATE warpdiff_compile_step)
set_target_properties(warpdiff_compile PROPERTIES OUTPUT_NAME warpdiff-compile EXPORT_NAME compile)
