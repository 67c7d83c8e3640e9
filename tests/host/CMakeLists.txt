add_executable(host host.c workload.c)
target_link_libraries(host PRIVATE tarn OpenMP::OpenMP_C Threads::Threads m)
tarn_set_warnings(host)
