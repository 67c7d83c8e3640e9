# Under pip, scripts/build has not run. This stops at once if the system lacks something, and finds
# the onnx package and oneDNN.
if(NOT SKBUILD)
    return()
endif()

set(missing "")
foreach(entry pkg-config=pkg-config protoc-c=protobuf-c-compiler)
    string(REPLACE "=" ";" pair ${entry})
    list(POP_FRONT pair program)
    find_program(found_${program} ${program})
    if(NOT found_${program})
        list(APPEND missing ${pair})
    endif()
endforeach()
foreach(entry protobuf-c/protobuf-c.h=libprotobuf-c-dev pcre2.h=libpcre2-dev
              jansson.h=libjansson-dev stb/stb_image.h=libstb-dev microhttpd.h=libmicrohttpd-dev
              nghttp2/nghttp2.h=libnghttp2-dev zlib.h=zlib1g-dev zip.h=libzip-dev
              dlpack/dlpack.h=libdlpack-dev sleef.h=libsleef-dev Python.h=python3-dev)
    string(REPLACE "=" ";" pair ${entry})
    list(POP_FRONT pair header)
    find_path(found_${pair} ${header} HINTS ${Python_INCLUDE_DIR})
    if(NOT found_${pair})
        list(APPEND missing ${pair})
    endif()
endforeach()
if(missing)
    list(JOIN missing " " packages)
    message(FATAL_ERROR "Tarn needs some system packages. On Debian or Ubuntu, run this and try again:\n"
                        "  sudo apt-get install ${packages}\n")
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
        message(WARNING "Building without oneDNN, which could not be found or fetched")
        set(TARN_ONEDNN OFF)
    endif()
endif()
