# A project outside Tarn, for scripts/check-install, which copies examples/run_model.c beside this.
cmake_minimum_required(VERSION 3.20)
project(consumer LANGUAGES C)
find_package(tarn 0.1 REQUIRED)

add_executable(with_shared run_model.c)
target_link_libraries(with_shared PRIVATE tarn::tarn)
add_executable(with_static run_model.c)
target_link_libraries(with_static PRIVATE tarn::static)
