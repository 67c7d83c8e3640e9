# The libFuzzer targets. scripts/fuzz sets the compiler and flags that they need.
function(tarn_add_fuzzer name)
    add_executable(fuzz_${name} fuzz_${name}.c harness.c ${ARGN} ${tarn_objects})
    target_link_libraries(fuzz_${name} PRIVATE tarn_internal)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
    tarn_set_warnings(fuzz_${name})
endfunction()

# Tracing comparisons finds a parser's magic numbers. In a kernel's loops it only takes time.
set_property(SOURCE ${kernel_sources} ${simd_sources} DIRECTORY ${PROJECT_SOURCE_DIR} APPEND
             PROPERTY COMPILE_OPTIONS -fno-sanitize-coverage=trace-cmp,indirect-calls)

set_property(SOURCE ${PROJECT_SOURCE_DIR}/backends/cpu/passes/batch_sections.c DIRECTORY ${PROJECT_SOURCE_DIR}
             APPEND PROPERTY COMPILE_DEFINITIONS SLICE_DIVISOR=4096)

set(npy_sources formats/npy_header.c formats/npy_read.c support/alloc.c support/files.c
    support/input_guard.c support/progress.c support/report.c support/text.c support/timing.c)
list(TRANSFORM npy_sources PREPEND ${PROJECT_SOURCE_DIR}/cli/)

tarn_add_fuzzer(graph mutate.c)
tarn_add_fuzzer(model)
tarn_add_fuzzer(value)
tarn_add_fuzzer(npy ${npy_sources})
foreach(name request grpc config)
    tarn_add_fuzzer(${name} echo.c)
    target_link_libraries(fuzz_${name} PRIVATE tarn_server)
endforeach()
add_custom_target(fuzzers DEPENDS fuzz_graph fuzz_model fuzz_value fuzz_npy fuzz_request fuzz_grpc fuzz_config)
