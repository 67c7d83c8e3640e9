# Finds the operator and kernel tables, so that adding one is adding a file, and compiles
# backends/cpu/simd once for each instruction set. Sets kernel_sources and simd_objects.

# Appends "#define MACRO(X) X(first) X(second)" to `text`, for the tables that the files define.
function(tarn_list_tables text macro type suffix)
    set(line "#define ${macro}(X)")
    foreach(file IN LISTS ARGN)
        file(STRINGS ${file} rows REGEX "^const ${type} [A-Za-z0-9_()]+\\[\\] = ")
        string(REGEX MATCHALL "[a-z0-9_]+\\)?\\[\\]" names "${rows}")
        foreach(name IN LISTS names)
            string(REGEX REPLACE "[^a-z0-9_]" "" name "${name}")
            string(APPEND line " X(${name}${suffix})")
        endforeach()
    endforeach()
    set(${text} "${${text}}${line}\n" PARENT_SCOPE)
endfunction()

file(GLOB_RECURSE op_sources CONFIGURE_DEPENDS graph/ops/*.c)
file(GLOB shared_sources CONFIGURE_DEPENDS backends/*.c backends/cpu/*.c backends/cpu/passes/*.c
     backends/cpu/support/*.c backends/cuda/*.c)
file(GLOB reference_sources CONFIGURE_DEPENDS backends/cpu/reference/*.c)
file(GLOB native_sources CONFIGURE_DEPENDS backends/cpu/portable/*.c backends/cpu/pool/*.c)
file(GLOB_RECURSE simd_sources CONFIGURE_DEPENDS backends/cpu/simd/*.c)
if(TARN_ONEDNN)
    file(GLOB onednn_sources CONFIGURE_DEPENDS backends/cpu/onednn/*.c)
endif()
set(kernel_sources ${shared_sources} ${reference_sources} ${native_sources} ${onednn_sources})

tarn_list_tables(op_tables OP_TABLES op_def "" ${op_sources})
tarn_list_tables(kernel_tables REFERENCE_TABLES kernel "" ${reference_sources})
tarn_list_tables(kernel_tables NATIVE_TABLES kernel "" ${native_sources})
tarn_list_tables(kernel_tables ONEDNN_TABLES kernel "" ${onednn_sources})

# The same lists as COMPILED_ISAS in backends/cpu/support/cpu.h.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    set(isas avx2 baseline avx512)
    if(NOT TARN_AVX512)
        list(REMOVE_ITEM isas avx512)
        target_compile_definitions(tarn_internal INTERFACE TARN_WITHOUT_AVX512)
    endif()
    set(avx2_flags -mavx2 -mfma -mf16c)
    set(avx512_flags ${avx2_flags} -mavx512f -mavx512bw -mavx512dq -mavx512vl)
    if(TARN_EMULATE_AVX512)
        set(shims ${PROJECT_SOURCE_DIR}/tests/emulated)
        set(avx512_flags ${avx2_flags} -O1 -Wno-psabi --include=${shims}/avx512.h
                         --include=${shims}/vnni.h)
        list(APPEND avx2_flags -O1 -Wno-psabi --include=${shims}/vnni.h)
        set_property(SOURCE backends/cpu/support/hardware.c backends/cpu/onednn/bytes.c
                            backends/cpu/simd/elementwise/library.c
                     APPEND PROPERTY COMPILE_DEFINITIONS TARN_EMULATE_AVX512)
    endif()
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
    set(isas neon)
else()
    set(isas baseline)
endif()

if(TARN_SANITIZE AND "avx512" IN_LIST isas)
    include(CheckCSourceRuns)
    check_c_source_runs("int main(void) { return !__builtin_cpu_supports(\"avx512f\"); }"
                        HOST_HAS_AVX512)
endif()

# Nothing reads the floating-point flags, and loops with conditions vectorise only if that is known.
set(simd_flags -fno-trapping-math)
if(CMAKE_C_COMPILER_ID STREQUAL "GNU")
    # One scalar loop for the last elements is enough.
    list(APPEND simd_flags --param=vect-epilogues-nomask=0)
    # Long chains of arithmetic need interleaving, which on x86 GCC does only if asked.
    set_property(SOURCE backends/cpu/simd/elementwise/functions.c backends/cpu/simd/reduction/softmax.c
                 APPEND PROPERTY COMPILE_OPTIONS -fschedule-insns -fsched-pressure)
else()
    # Clang would warn of each `omp simd` loop that it leaves scalar.
    list(APPEND simd_flags -Wno-pass-failed)
endif()

foreach(isa IN LISTS isas)
    set(isa_sources ${simd_sources})
    # Instrumenting this code is slow, so these builds on x86 have only AVX2's copy.
    if((TARN_FUZZ OR TARN_SANITIZE STREQUAL "thread")
       AND "avx2" IN_LIST isas AND NOT isa STREQUAL "avx2")
        set(isa_sources "")
        set_property(SOURCE backends/cpu/support/cpu.c APPEND PROPERTY COMPILE_DEFINITIONS
                     routines_${isa}=routines_avx2)
    endif()
    tarn_list_tables(kernel_tables SIMD_TABLES_${isa} kernel _${isa} ${isa_sources})
    if(isa_sources)
        add_library(tarn_${isa} OBJECT ${isa_sources})
        target_link_libraries(tarn_${isa} PRIVATE tarn_internal)
        target_compile_definitions(tarn_${isa} PRIVATE SIMD_ISA=${isa})
        target_compile_options(tarn_${isa} PRIVATE ${simd_flags} ${${isa}_flags})
        if(TARN_SANITIZE AND isa STREQUAL "avx512" AND NOT HOST_HAS_AVX512)
            # Instrumenting takes minutes, and this copy cannot run here.
            target_compile_options(tarn_${isa} PRIVATE -fno-sanitize=all)
        elseif(TARN_SANITIZE MATCHES "address")
            # It would keep every inlined vector variable in memory, which is very slow to compile.
            target_compile_options(tarn_${isa} PRIVATE -fno-sanitize-address-use-after-scope)
            # UBSan's messages would be 18 MB that every process relocates. ASan gives a trap's line.
            target_compile_options(tarn_${isa} PRIVATE -fsanitize-undefined-trap-on-error)
        endif()
        tarn_set_warnings(tarn_${isa})
        list(APPEND simd_objects $<TARGET_OBJECTS:tarn_${isa}>)
    endif()
endforeach()

file(CONFIGURE OUTPUT generated/op_tables.h CONTENT "${op_tables}")
file(CONFIGURE OUTPUT generated/kernel_tables.h CONTENT "${kernel_tables}")
