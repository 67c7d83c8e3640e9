# The pooling and thread suites of tests/unit, as a program that runs where Criterion does not: under
# a user-mode emulator, or ThreadSanitizer.
file(GLOB sources CONFIGURE_DEPENDS ../unit/*pool*.c)
# Its gigabytes of input take too long there.
list(FILTER sources EXCLUDE REGEX "test_pool_large\\.c$")
add_executable(pool_sweeps runner.c ${sources} ../unit/guarded_buffer.c ../unit/model_builder.c
                           ${tarn_objects})
target_include_directories(pool_sweeps PRIVATE .)
target_link_libraries(pool_sweeps PRIVATE tarn_internal)
tarn_set_warnings(pool_sweeps)
if(TARN_SANITIZE STREQUAL "thread")
    target_sources(pool_sweeps PRIVATE ../unit/test_threads.c)
endif()
