add_executable(run_model run_model.c)
target_link_libraries(run_model PRIVATE tarn)
tarn_set_warnings(run_model)
