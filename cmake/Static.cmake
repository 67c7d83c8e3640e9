# Target tarn_static: libtarn.a. It holds one prelinked object in which only the public API is
# global, so that our inner names cannot clash with a program's.
set(prelinked ${PROJECT_BINARY_DIR}/tarn.o)
add_custom_command(
    OUTPUT ${prelinked}
    DEPENDS ${tarn_objects} tarn tarn_proto
    COMMAND ${CMAKE_LINKER} -r -o ${prelinked} ${tarn_objects} $<TARGET_FILE:tarn_proto>
    COMMAND ${CMAKE_OBJCOPY} --localize-hidden --wildcard --keep-global-symbol=tarn_* ${prelinked}
    COMMAND_EXPAND_LISTS VERBATIM)
add_library(tarn_static STATIC ${prelinked})
set_target_properties(tarn_static PROPERTIES OUTPUT_NAME tarn EXPORT_NAME static LINKER_LANGUAGE C)
