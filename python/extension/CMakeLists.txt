# The extension tarn._core. In a checkout it lies beside the library, where the package finds it.
find_package(Python 3.11 COMPONENTS Interpreter Development.Module)
find_path(DLPACK_INCLUDE dlpack/dlpack.h)
if(NOT Python_Development.Module_FOUND OR NOT DLPACK_INCLUDE)
    message(WARNING "Building without the Python extension, for want of Python's or DLPack's headers")
    return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(tarn_python MODULE ${sources})
target_include_directories(tarn_python PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_include_directories(tarn_python SYSTEM PRIVATE ${DLPACK_INCLUDE})
target_link_libraries(tarn_python PRIVATE Python::Module ${CMAKE_DL_LIBS})
set_target_properties(tarn_python PROPERTIES OUTPUT_NAME _core PREFIX "" SUFFIX .abi3.so
                                             LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
tarn_set_warnings(tarn_python)
if(SKBUILD)
    install(TARGETS tarn_python LIBRARY DESTINATION . COMPONENT runtime)
endif()
