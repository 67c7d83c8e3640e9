# The pooling suites of tests/unit, as a program that runs under a user-mode emulator.
file(GLOB sources CONFIGURE_DEPENDS ../unit/*pool*.c)
# Its gigabytes of input take too long there.
list(FILTER sources EXCLUDE REGEX "test_pool_large\\.c$")
add_executable(pool_sweeps runner.c ${sources} ../unit/guarded_buffer.c ../unit/model_builder.c
                           ${tarn_objects})
target_include_directories(pool_sweeps PRIVATE .)
target_link_libraries(pool_sweeps PRIVATE tarn_internal)
tarn_set_warnings(pool_sweeps)
