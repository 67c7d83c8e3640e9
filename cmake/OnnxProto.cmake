# Target tarn_proto: C code generated from the proto files of the pinned onnx package.
set(TARN_ONNX_DIR "" CACHE PATH "The folder of the onnx Python package")
find_program(TARN_ONNX_PYTHON python3 HINTS ${PROJECT_SOURCE_DIR}/.deps/venv/bin
             DOC "A Python that has the onnx package")
if(NOT TARN_ONNX_DIR)
    execute_process(
        COMMAND ${TARN_ONNX_PYTHON} -c
                "import importlib.util as u; print(u.find_spec('onnx').submodule_search_locations[0])"
        OUTPUT_VARIABLE TARN_ONNX_DIR OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()
if(NOT EXISTS "${TARN_ONNX_DIR}/reference/ops/_gguf_codebooks.py")
    message(FATAL_ERROR "The onnx package is missing, or older than 1.24. Run scripts/build, or set "
                        "TARN_ONNX_DIR.")
endif()

pkg_check_modules(PROTOBUF_C REQUIRED IMPORTED_TARGET libprotobuf-c)
find_program(PROTOC_C protoc-c REQUIRED)

set(generated ${PROJECT_BINARY_DIR}/generated)
foreach(name onnx-ml onnx-data)
    file(READ ${TARN_ONNX_DIR}/${name}.proto text)
    # With the lite option, protoc-c would leave out the field names that the decoder goes by.
    string(REPLACE "option optimize_for = LITE_RUNTIME;" "" text "${text}")
    file(WRITE ${generated}/onnx/${name}.proto.new "${text}")
    configure_file(${generated}/onnx/${name}.proto.new ${generated}/onnx/${name}.proto COPYONLY)
    list(APPEND protos ${generated}/onnx/${name}.proto)
    list(APPEND proto_code ${generated}/onnx/${name}.pb-c.c ${generated}/onnx/${name}.pb-c.h)
endforeach()
add_custom_command(OUTPUT ${proto_code} DEPENDS ${protos}
                   COMMAND ${PROTOC_C} -I${generated} --c_out=${generated} ${protos})

add_library(tarn_proto STATIC ${proto_code})
target_include_directories(tarn_proto SYSTEM PUBLIC ${generated})
target_link_libraries(tarn_proto PUBLIC PkgConfig::PROTOBUF_C)
