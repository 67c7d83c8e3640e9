cmake_minimum_required(VERSION 3.20)
project(tarn VERSION 0.1.0 LANGUAGES C)

option(TARN_ONEDNN "Use oneDNN 3.x" ON)
option(TARN_PROGRAMS "Build the tarn program and the examples" ON)
option(TARN_TESTS "Build the tests" ON)
option(TARN_WERROR "Treat warnings as errors" OFF)
set(TARN_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_C_FLAGS_RELEASE "-O2")
add_compile_definitions(_GNU_SOURCE)

if(TARN_SANITIZE)
    set(CMAKE_C_FLAGS_RELEASE "-O1 -g1")
    add_compile_options(-fsanitize=${TARN_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
    add_link_options(-fsanitize=${TARN_SANITIZE})
    add_compile_definitions(TARN_SANITIZED)
endif()

function(tarn_set_warnings target)
    # Table rows leave their last fields to be zero.
    target_compile_options(${target} PRIVATE -Wall -Wextra -Wno-missing-field-initializers -Wvla
                           $<$<BOOL:${TARN_WERROR}>:-Werror>)
endfunction()

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(OpenMP REQUIRED)
pkg_check_modules(PCRE2 REQUIRED IMPORTED_TARGET libpcre2-8)
include(cmake/OnnxProto.cmake)
include(cmake/OneDnn.cmake)

# What every part of the library, and a test of its insides, is compiled and linked with.
add_library(tarn_internal INTERFACE)
target_include_directories(tarn_internal INTERFACE . include ${PROJECT_BINARY_DIR}/generated)
target_compile_options(tarn_internal INTERFACE ${OpenMP_C_FLAGS} -fno-math-errno)
target_compile_definitions(tarn_internal INTERFACE TARN_VERSION="${PROJECT_VERSION}")
target_link_libraries(tarn_internal INTERFACE tarn_onednn tarn_proto OpenMP::OpenMP_C
                      PkgConfig::PCRE2 Threads::Threads m ${CMAKE_DL_LIBS})

include(cmake/Kernels.cmake)
file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS base/*.c graph/*.c runtime/*.c)
add_library(tarn_core OBJECT ${core_sources} ${kernel_sources})
target_link_libraries(tarn_core PRIVATE tarn_internal)
tarn_set_warnings(tarn_core)
set(tarn_objects $<TARGET_OBJECTS:tarn_core> ${simd_objects})

add_library(tarn SHARED ${tarn_objects})
target_include_directories(tarn PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(tarn PRIVATE tarn_internal)
target_link_options(tarn PRIVATE -Wl,--exclude-libs,ALL)
set_target_properties(tarn PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)

if(TARN_PROGRAMS)
    add_subdirectory(cli)
    add_subdirectory(examples)
endif()
if(TARN_TESTS)
    enable_testing()
    add_subdirectory(tests/unit)
endif()
