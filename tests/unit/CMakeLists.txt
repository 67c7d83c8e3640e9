# One Criterion program, linked with the library's insides. Each test_NAME.c holds suite NAME.
pkg_check_modules(CRITERION REQUIRED IMPORTED_TARGET criterion)
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(unit_tests ${sources} ${tarn_objects})
target_link_libraries(unit_tests PRIVATE tarn_internal PkgConfig::CRITERION)
tarn_set_warnings(unit_tests)

file(GLOB suites RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} test_*.c)
list(TRANSFORM suites REPLACE "^test_(.*)\\.c$" "\\1")
foreach(suite IN LISTS suites)
    add_test(NAME ${suite} COMMAND unit_tests --jobs 1 --filter "${suite}/*")
    # Criterion exits 0 when a filter matches nothing, and after a leak unless that aborts.
    set_tests_properties(${suite} PROPERTIES TIMEOUT 600 FAIL_REGULAR_EXPRESSION "Tested: 0 "
                         ENVIRONMENT "ASAN_OPTIONS=abort_on_error=1:handle_sigill=1:allocator_may_return_null=1")
endforeach()

# allocations.c counts, and can fail, every allocation of the library.
target_link_options(unit_tests PRIVATE -Wl,--wrap=posix_memalign)
target_compile_definitions(unit_tests PRIVATE SOURCE_DIR="${PROJECT_SOURCE_DIR}"
                           ONNX_TEST_DATA="${CMAKE_CURRENT_BINARY_DIR}/onnx-cases")

# ONNX's cases are written when the tests first run, so that a plain build does not wait for them.
add_test(NAME onnx_cases COMMAND ${TARN_ONNX_PYTHON} ${PROJECT_SOURCE_DIR}/tests/onnx_cases.py
                                 ${CMAKE_CURRENT_BINARY_DIR}/onnx-cases)
set_tests_properties(onnx_cases PROPERTIES FIXTURES_SETUP onnx_cases)
set_tests_properties(allocation_failure PROPERTIES FIXTURES_REQUIRED onnx_cases)
