# docs/operators.md is this program's output. It describes a build with every CPU family.
if(NOT TARN_ONEDNN)
    return()
endif()
add_executable(operator_table operator_table.c ${tarn_objects})
target_link_libraries(operator_table PRIVATE tarn_internal)
tarn_set_warnings(operator_table)

set(page ${PROJECT_SOURCE_DIR}/docs/operators.md)
add_custom_target(operator_docs COMMAND operator_table > ${page} VERBATIM)
add_test(NAME operator_docs COMMAND sh -c [["$0" | diff -u "$1" - || {
    echo "Regenerate it: cmake --build build --target operator_docs"; exit 1; }]]
    $<TARGET_FILE:operator_table> ${page})
