# Target tarn_onednn: oneDNN 3.x, or nothing if TARN_ONEDNN is off.
add_library(tarn_onednn INTERFACE)
if(NOT TARN_ONEDNN)
    return()
endif()

if(NOT DEFINED TARN_ONEDNN_ROOT AND EXISTS ${PROJECT_SOURCE_DIR}/.deps/onednn)
    set(TARN_ONEDNN_ROOT ${PROJECT_SOURCE_DIR}/.deps/onednn)
endif()
unset(ONEDNN_INCLUDE CACHE)
unset(ONEDNN_LIBRARY CACHE)
find_path(ONEDNN_INCLUDE oneapi/dnnl/dnnl_version.h HINTS ${TARN_ONEDNN_ROOT}/include)
find_library(ONEDNN_LIBRARY dnnl HINTS ${TARN_ONEDNN_ROOT}/lib)
if(ONEDNN_INCLUDE)
    file(STRINGS ${ONEDNN_INCLUDE}/oneapi/dnnl/dnnl_version.h is_3 REGEX "VERSION_MAJOR +3$")
endif()
if(NOT ONEDNN_LIBRARY OR NOT is_3)
    message(FATAL_ERROR "oneDNN 3.x is missing. Run scripts/build, set TARN_ONEDNN_ROOT, or build "
                        "without it (-DTARN_ONEDNN=OFF), which makes some models slower.")
endif()

target_include_directories(tarn_onednn SYSTEM INTERFACE ${ONEDNN_INCLUDE})
target_compile_definitions(tarn_onednn INTERFACE TARN_ONEDNN)
target_link_libraries(tarn_onednn INTERFACE ${ONEDNN_LIBRARY})
