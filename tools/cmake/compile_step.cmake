# The part of warpdiff_add_test that runs warpdiff-compile.

# The variables of the scope that found the toolkit are not seen where tests are added.
function(_warpdiff_remember_toolchain public_includes support)
  cmake_path(NORMAL_PATH public_includes)
  cmake_path(NORMAL_PATH support)
  if(NOT CUDAToolkit_NVCC_EXECUTABLE)
    message(FATAL_ERROR "warpdiff needs nvcc, and the CUDA Toolkit that was found has none. "
                        "Set CUDAToolkit_ROOT to a full toolkit.")
  endif()
  list(JOIN CUDAToolkit_INCLUDE_DIRS "\ntoolkit_include=" toolkit_includes)
  set_property(GLOBAL PROPERTY WARPDIFF_NVCC_VERSION ${CUDAToolkit_VERSION})
  set_property(GLOBAL PROPERTY WARPDIFF_TOOLCHAIN "\
cxx=${CMAKE_CXX_COMPILER}
objcopy=${CMAKE_OBJCOPY}
nvcc=${CUDAToolkit_NVCC_EXECUTABLE}
nvcc_version=${CUDAToolkit_VERSION}
toolkit_include=${toolkit_includes}
public_includes=${public_includes}
support=${support}")
endfunction()

# Sets `result` to a `key=value` line for each value of a property, with all that the target
# inherits. Of an interface library, they are the values that it hands on.
function(_warpdiff_property_lines result key target property)
  _warpdiff_own_property(property ${target} ${property})
  set(values "$<TARGET_GENEX_EVAL:${target},$<TARGET_PROPERTY:${target},${property}>>")
  set(${result} "\n${key}=$<JOIN:${values},\n${key}=>" PARENT_SCOPE)
endfunction()

# Sets `result` to the lines for all that a target's sources are compiled with.
function(_warpdiff_target_lines result target option_key)
  set(keys definition include ${option_key} standard standard standard)
  set(properties COMPILE_DEFINITIONS INCLUDE_DIRECTORIES COMPILE_OPTIONS COMPILE_FEATURES
                 CXX_STANDARD CUDA_STANDARD)
  set(text "")
  foreach(key property IN ZIP_LISTS keys properties)
    _warpdiff_property_lines(lines ${key} ${target} ${property})
    string(APPEND text "${lines}")
  endforeach()
  set(${result} "${text}" PARENT_SCOPE)
endfunction()

# Sets `result` to the lines for CMAKE_<language>_FLAGS and its kin, in a target's directory.
function(_warpdiff_flag_lines result key target language)
  get_target_property(directory ${target} SOURCE_DIR)
  get_directory_property(flags DIRECTORY "${directory}" DEFINITION CMAKE_${language}_FLAGS)
  string(REPLACE ">" "$<ANGLE-R>" flags "${flags}")
  set(text "\n${key}=SHELL:${flags}")
  foreach(config IN LISTS CMAKE_BUILD_TYPE CMAKE_CONFIGURATION_TYPES)
    string(TOUPPER "CMAKE_${language}_FLAGS_${config}" variable)
    get_directory_property(flags DIRECTORY "${directory}" DEFINITION ${variable})
    string(REPLACE ">" "$<ANGLE-R>" flags "${flags}")
    string(APPEND text "\n${key}=SHELL:$<$<CONFIG:${config}>:${flags}>")
  endforeach()
  set(${result} "${text}" PARENT_SCOPE)
endfunction()

# Writes what warpdiff-compile reads for the sources of `target`, which is the test or one of its
# CUDA_TARGETS. A generated file has one language, so what is for CUDA is in a second.
function(_warpdiff_write_settings name target folder is_relocatable)
  get_property(text GLOBAL PROPERTY WARPDIFF_TOOLCHAIN)
  if(CMAKE_CUDA_HOST_COMPILER)
    string(APPEND text "\nnvcc_host_compiler=${CMAKE_CUDA_HOST_COMPILER}")
  else()
    string(APPEND text "\nnvcc_host_compiler=${CMAKE_CXX_COMPILER}")
  endif()
  _warpdiff_flag_lines(lines build_flags ${target} CXX)
  string(APPEND text "${lines}")

  get_property(languages GLOBAL PROPERTY ENABLED_LANGUAGES)
  if(target STREQUAL name OR NOT "CUDA" IN_LIST languages)
    _warpdiff_target_lines(lines ${target} option)
    string(APPEND text "${lines}")
  endif()
  set(keys nvcc_option architecture recordings host_branches emulator)
  set(properties NVCC_OPTIONS ARCHITECTURES RECORDINGS HOST_BRANCHES EMULATOR)
  foreach(key property IN ZIP_LISTS keys properties)
    _warpdiff_property_lines(lines ${key} ${name} WARPDIFF_${property})
    string(APPEND text "${lines}")
  endforeach()
  if(is_relocatable)
    string(APPEND text "\nnvcc_option=-rdc=true")
  endif()

  set(cuda_text "")
  set(cuda_language CXX)
  if("CUDA" IN_LIST languages)
    set(cuda_language CUDA)
    _warpdiff_flag_lines(cuda_text cuda_build_flags ${target} CUDA)
    _warpdiff_target_lines(lines ${target} cuda_option)
    # As CMake itself has nvcc do.
    string(APPEND cuda_text "${lines}\ncuda_option=-forward-unknown-to-host-compiler")
  endif()
  if(NOT target STREQUAL name)
    set(folders "$<TARGET_PROPERTY:warpdiff::warpdiff,INTERFACE_INCLUDE_DIRECTORIES>")
    string(APPEND cuda_text "\ninclude=$<JOIN:${folders},\ninclude=>")
  endif()
  file(GENERATE OUTPUT "${folder}/cuda_settings.txt" CONTENT "${cuda_text}\n"
       CONDITION $<COMPILE_LANGUAGE:${cuda_language}> TARGET ${target})
  file(GENERATE OUTPUT "${folder}/settings.txt"
       CONTENT "${text}\nmore=${folder}/cuda_settings.txt\n"
       CONDITION $<COMPILE_LANGUAGE:CXX> TARGET ${target})
endfunction()

function(_warpdiff_short_hash result text)
  string(MD5 hash "${text}")
  string(SUBSTRING ${hash} 0 12 hash)
  set(${result} ${hash} PARENT_SCOPE)
endfunction()

# Adds a .cu file of `target` to the test. `folder` has the target's settings. Relocatable code is
# left as a part, which is added to the test's WARPDIFF_PARTS and WARPDIFF_PART_FILES.
function(_warpdiff_compile_source name target source folder is_relocatable)
  if(source MATCHES ">$")
    message(FATAL_ERROR "warpdiff_add_test(${name}): a .cu file cannot be named by a generator "
                        "expression, as in `${source}`.")
  endif()
  cmake_path(GET source FILENAME file_name)
  _warpdiff_short_hash(id "${name} ${source}")
  string(MAKE_C_IDENTIFIER "${file_name}_${id}" outputs)
  set(outputs "${folder}/${outputs}")
  get_target_property(directory ${target} SOURCE_DIR)
  if(is_relocatable)
    _warpdiff_short_hash(id "${name}")
    set(step part)
    set(results "${outputs}/part.bin")
    set_property(TARGET ${name} APPEND PROPERTY WARPDIFF_PART_FILES ${results})
    set_property(TARGET ${name} APPEND PROPERTY WARPDIFF_PARTS
                 "${directory}" "${folder}/settings.txt" "${outputs}" "${source}")
  else()
    set(step whole)
    set(results "${outputs}/host.o" "${outputs}/embedded.o")
  endif()

  add_custom_command(
    OUTPUT ${results}
    COMMAND warpdiff::compile ${step} "${folder}/settings.txt" warpdiff_image_${id} "${outputs}"
            "${source}"
    DEPENDS warpdiff::compile "${folder}/settings.txt" "${folder}/cuda_settings.txt" "${source}"
    DEPFILE "${outputs}/inputs.d"
    WORKING_DIRECTORY "${directory}"
    COMMENT "Building ${file_name} for the GPU, the emulator and the host"
    VERBATIM)
  target_sources(${name} PRIVATE ${results})
endfunction()

# Adds to the test the host code and the one image of all its parts, if it has any.
function(_warpdiff_link_parts name folder)
  get_property(parts TARGET ${name} PROPERTY WARPDIFF_PARTS)
  if(NOT parts)
    return()
  endif()
  get_property(inputs TARGET ${name} PROPERTY WARPDIFF_PART_FILES)
  set(results "${folder}/linked/host.o" "${folder}/linked/embedded.o")
  _warpdiff_short_hash(id "${name}")
  add_custom_command(
    OUTPUT ${results}
    COMMAND warpdiff::compile link "${folder}/settings.txt" warpdiff_image_${id} "${folder}/linked"
            ${parts}
    DEPENDS warpdiff::compile ${inputs}
    COMMENT "Linking the device code of ${name}"
    VERBATIM)
  target_sources(${name} PRIVATE ${results})
endfunction()
