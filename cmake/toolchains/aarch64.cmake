# Debian's cross-compiler, with the arm64 libraries under TARN_ARM64_ROOT (default: .deps/arm64).
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)

get_filename_component(default_root ${CMAKE_CURRENT_LIST_DIR}/../../.deps/arm64 ABSOLUTE)
set(TARN_ARM64_ROOT ${default_root} CACHE PATH "Where the arm64 packages are unpacked")
set(arm64_libraries ${TARN_ARM64_ROOT}/usr/lib/aarch64-linux-gnu)
set(ENV{PKG_CONFIG_SYSROOT_DIR} ${TARN_ARM64_ROOT})
set(ENV{PKG_CONFIG_LIBDIR} ${arm64_libraries}/pkgconfig)
set(CMAKE_EXE_LINKER_FLAGS_INIT
    -Wl,-rpath-link,${arm64_libraries}:${TARN_ARM64_ROOT}/lib/aarch64-linux-gnu)
