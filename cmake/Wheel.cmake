# Under pip, scripts/build has not run: this finds the onnx package and oneDNN in its place.
if(NOT SKBUILD)
    return()
endif()

execute_process(
    COMMAND ${Python_EXECUTABLE} -c
            "import importlib.util as u; print(u.find_spec('onnx').submodule_search_locations[0])"
    OUTPUT_VARIABLE onnx_dir OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
set(TARN_ONNX_DIR ${onnx_dir} CACHE PATH "The folder of the onnx Python package" FORCE)

if(TARN_ONEDNN AND NOT DEFINED TARN_ONEDNN_ROOT)
    execute_process(COMMAND bash ${PROJECT_SOURCE_DIR}/scripts/fetch-onednn RESULT_VARIABLE failed
                    OUTPUT_VARIABLE TARN_ONEDNN_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
    if(failed)
        message(FATAL_ERROR "oneDNN 3.x is missing. Install it, or micromamba, mamba or conda; or "
                            "build without it: CMAKE_ARGS=-DTARN_ONEDNN=OFF pip install ...")
    endif()
endif()
