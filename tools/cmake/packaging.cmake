# What `cpack` makes: a Debian package, and an archive that works wherever it is unpacked.
set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_FILE_NAME warpdiff-${warpdiff_VERSION}-cuda${CUDAToolkit_VERSION_MAJOR}-x86_64)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Checks CUDA kernels on an emulator and against a GPU")
set(CPACK_PACKAGE_CONTACT "The warpdiff project")
set(CPACK_PACKAGE_DESCRIPTION "It needs the nvcc of CUDA ${CUDAToolkit_VERSION_MAJOR}, and no GPU.")
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# The toolkit is not a dependency, since most users have it from elsewhere than their distribution.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "g++ (>= 4:11), binutils")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "cmake, gdb, libgtest-dev")
include(CPack)
