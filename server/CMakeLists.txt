pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)
pkg_check_modules(MICROHTTPD REQUIRED IMPORTED_TARGET libmicrohttpd)
pkg_check_modules(NGHTTP2 REQUIRED IMPORTED_TARGET libnghttp2)
pkg_check_modules(ZLIB REQUIRED IMPORTED_TARGET zlib)

set(protos ${CMAKE_CURRENT_SOURCE_DIR}/proto/config.proto ${CMAKE_CURRENT_SOURCE_DIR}/proto/messages.proto)
set(proto_code config.pb-c.c config.pb-c.h messages.pb-c.c messages.pb-c.h)
add_custom_command(OUTPUT ${proto_code} DEPENDS ${protos}
                   COMMAND ${PROTOC_C} -I${CMAKE_CURRENT_SOURCE_DIR}/proto --c_out=. ${protos})

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(tarn_server STATIC ${sources} ${proto_code})
target_include_directories(tarn_server PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_include_directories(tarn_server SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
# Whoever links this links libtarn too. The fuzz targets have their own copy of it.
target_link_libraries(tarn_server PRIVATE PkgConfig::JANSSON PkgConfig::MICROHTTPD PkgConfig::NGHTTP2
                                          PkgConfig::PROTOBUF_C PkgConfig::ZLIB Threads::Threads m)
tarn_set_warnings(tarn_server)
