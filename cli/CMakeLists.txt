find_package(PkgConfig REQUIRED)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)
pkg_check_modules(STB REQUIRED IMPORTED_TARGET stb)
pkg_check_modules(ZIP REQUIRED IMPORTED_TARGET libzip)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_executable(tarn_cli ${sources})
target_compile_definitions(tarn_cli PRIVATE _GNU_SOURCE)
target_link_libraries(tarn_cli PRIVATE tarn_server tarn PkgConfig::JANSSON PkgConfig::STB PkgConfig::ZIP
                      Threads::Threads m)
set_target_properties(tarn_cli PROPERTIES OUTPUT_NAME tarn
                                          RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
tarn_set_warnings(tarn_cli)

# The program writes its own manual page and completion, to be installed.
if(NOT CMAKE_CROSSCOMPILING AND NOT TARN_SANITIZE)
    add_custom_command(TARGET tarn_cli POST_BUILD WORKING_DIRECTORY ${PROJECT_BINARY_DIR}
                       COMMAND tarn_cli man > tarn.1
                       COMMAND tarn_cli completion bash > tarn.bash)
endif()
