# TARN_SMALL: loading, planning and the oracles are optimised for size, and the library has no tables
# for unwinding the stack. So a C++ exception cannot leave a callback, and profiles lack callers.
if(NOT TARN_SMALL)
    return()
endif()

file(GLOB_RECURSE cold_sources graph/*.c backends/cpu/passes/*.c backends/cuda/*.c)
set_property(SOURCE ${cold_sources} ${reference_sources} APPEND PROPERTY COMPILE_OPTIONS -Os)
target_compile_options(tarn_internal INTERFACE -fno-asynchronous-unwind-tables -fno-unwind-tables)

include(CheckLinkerFlag)
check_linker_flag(C -Wl,--fatal-warnings,-z,pack-relative-relocs PACKS_RELOCATIONS)
if(PACKS_RELOCATIONS)
    target_link_options(tarn PRIVATE -Wl,-z,pack-relative-relocs)
endif()
