find_package(GTest CONFIG REQUIRED)

# Adds each folder below the current one that has a CMakeLists.txt.
function(add_test_folders)
  file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
  foreach(list IN LISTS lists)
    cmake_path(GET list PARENT_PATH folder)
    add_subdirectory("${folder}")
  endforeach()
endfunction()

add_test_folders()
