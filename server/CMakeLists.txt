pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)
pkg_check_modules(MICROHTTPD REQUIRED IMPORTED_TARGET libmicrohttpd)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(tarn_server STATIC ${sources})
target_include_directories(tarn_server INTERFACE ${PROJECT_SOURCE_DIR})
target_link_libraries(tarn_server PRIVATE tarn PkgConfig::JANSSON PkgConfig::MICROHTTPD
                                          Threads::Threads m)
tarn_set_warnings(tarn_server)
