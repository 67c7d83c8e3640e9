add_executable(run_model run_model.c)
target_link_libraries(run_model PRIVATE tarn)
tarn_set_warnings(run_model)

add_executable(pool_channels pool_channels.c)
target_link_libraries(pool_channels PRIVATE tarn)
tarn_set_warnings(pool_channels)
