# Target tarn_cuda: the module that libtarn loads for a GPU. Left out without nvcc, cuBLAS or cuDNN.
if(NOT TARN_CUDA OR TARN_SANITIZE)
    return()
endif()

find_package(CUDAToolkit 12 QUIET)
find_path(CUDNN_INCLUDE cudnn.h HINTS ${CUDAToolkit_INCLUDE_DIRS} PATH_SUFFIXES include)
find_library(CUDNN_LIBRARY cudnn HINTS ${CUDAToolkit_LIBRARY_DIR})
if(NOT CUDAToolkit_NVCC_EXECUTABLE)
    message(STATUS "No nvcc 12 or newer: building without the CUDA module")
    return()
endif()
if(CUDNN_INCLUDE)
    file(STRINGS ${CUDNN_INCLUDE}/cudnn_version.h is_9 REGEX "define CUDNN_MAJOR +9$")
endif()
if(NOT TARGET CUDA::cublas OR NOT CUDNN_LIBRARY OR NOT is_9)
    message(WARNING "nvcc is here, but not cuBLAS and cuDNN 9: building without the CUDA module")
    return()
endif()

# One pass of the front end serves every GPU. The code for sm_80 also runs on sm_86 and sm_89, and
# the driver compiles the PTX for those after sm_90.
set(nvcc_flags -std=c++17 -O2 -I${PROJECT_SOURCE_DIR} -I${PROJECT_SOURCE_DIR}/include
               -Xcompiler=-fPIC,-fvisibility=hidden -Xptxas=-warn-spills -arch=compute_75
               -code=sm_75,sm_80,sm_90,compute_75)
if(TARN_WERROR)
    list(APPEND nvcc_flags -Werror=all-warnings)
endif()

file(GLOB module_sources CONFIGURE_DEPENDS backends/cuda/module/*.c)
file(GLOB cuda_kernels CONFIGURE_DEPENDS backends/cuda/module/*.cu)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/cuda)
foreach(source IN LISTS cuda_kernels)
    get_filename_component(name ${source} NAME_WE)
    set(object ${PROJECT_BINARY_DIR}/cuda/${name}.o)
    add_custom_command(OUTPUT ${object} DEPENDS ${source} DEPFILE ${object}.d VERBATIM
                       COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} ${nvcc_flags} -MMD -MF ${object}.d
                               -c ${source} -o ${object}
                       COMMENT "Compiling ${name}.cu with nvcc")
    list(APPEND module_sources ${object})
endforeach()

add_library(tarn_cuda MODULE ${module_sources})
target_include_directories(tarn_cuda PRIVATE . include)
target_include_directories(tarn_cuda SYSTEM PRIVATE ${CUDNN_INCLUDE})
target_compile_definitions(tarn_cuda PRIVATE TARN_VERSION="${PROJECT_VERSION}")
target_link_libraries(tarn_cuda PRIVATE CUDA::cudart_static CUDA::cublas ${CUDNN_LIBRARY} stdc++ m)
target_link_options(tarn_cuda PRIVATE -Wl,--exclude-libs,ALL -Wl,--no-undefined)
tarn_set_warnings(tarn_cuda)
