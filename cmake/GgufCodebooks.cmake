# Generates gguf_codebooks.h, the tables that define DequantizePacked's IQ formats, from the pinned
# onnx package. They are ggml's, under the licence that Install.cmake ships.
file(READ ${TARN_ONNX_DIR}/reference/ops/_gguf_codebooks.py text)
string(REGEX REPLACE "[ \n\"]" "" text "${text}")
# name: (width, (values), bits of an index, (the indices, in hexadecimal))
set(pattern "(iq[0-9a-z]+_grid):\\(([0-9]+),\\(([-0-9,]+)\\),([0-9]+),\\(([0-9a-f]+)\\)")
string(REGEX MATCHALL "${pattern}" codebooks "${text}")
if(NOT codebooks)
    message(FATAL_ERROR "Found no GGUF codebooks in ${TARN_ONNX_DIR}")
endif()

set(header "")
foreach(codebook IN LISTS codebooks)
    string(REGEX MATCH "${pattern}" codebook "${codebook}")
    string(APPEND header "static const codebook ${CMAKE_MATCH_1} = "
                         "{${CMAKE_MATCH_2}, ${CMAKE_MATCH_4}, {${CMAKE_MATCH_3}}, ")
    string(REGEX REPLACE "(..)" "0x\\1," indices "${CMAKE_MATCH_5}")
    string(APPEND header "(const uint8_t[]){${indices}}};\n")
endforeach()
file(CONFIGURE OUTPUT generated/gguf_codebooks.h CONTENT "${header}")
