# The CUDA module's own sources, built for the host against shim/. Only tests load the result.
enable_language(CXX)
file(GLOB module_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/backends/cuda/module/*.c)
list(FILTER module_sources EXCLUDE REGEX cudnn_parts)
file(GLOB kernels CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/backends/cuda/module/*.cu)
file(GLOB shim_sources CONFIGURE_DEPENDS shim/*.cpp)
set_source_files_properties(${kernels} PROPERTIES LANGUAGE CXX)

# The stand-ins read and write numbers with base/number.h.
add_library(shim_numbers STATIC $<TARGET_OBJECTS:tarn_core>)
add_library(cuda_shim MODULE ${module_sources} ${kernels} ${shim_sources})
target_include_directories(cuda_shim BEFORE PRIVATE shim ${PROJECT_SOURCE_DIR}
                                                    ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(cuda_shim PRIVATE TARN_VERSION="${PROJECT_VERSION}")
target_compile_options(cuda_shim PRIVATE -O1 -fopenmp-simd -Wno-unknown-pragmas)
target_link_libraries(cuda_shim PRIVATE shim_numbers m)
target_link_options(cuda_shim PRIVATE -Wl,--exclude-libs,ALL)
set_target_properties(cuda_shim PROPERTIES CXX_STANDARD 17 CXX_VISIBILITY_PRESET hidden)
tarn_set_warnings(cuda_shim)

# The pooling suites add a route through the GPU when there is one. A grid of three blocks makes
# every kernel loop.
foreach(suite pool_rules pool_random pool_models)
    add_test(NAME cuda_${suite} COMMAND unit_tests --jobs 1 --filter "${suite}/*")
    set(environment TARN_CUDA_MODULE=$<TARGET_FILE:cuda_shim> SHIM_MAX_BLOCKS=3
                    ASAN_OPTIONS=abort_on_error=1:allocator_may_return_null=1)
    set_tests_properties(cuda_${suite} PROPERTIES TIMEOUT 600 FAIL_REGULAR_EXPRESSION "Tested: 0 "
                                                  ENVIRONMENT "${environment}")
endforeach()
