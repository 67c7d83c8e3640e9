# Install rules and the CPack archive. Installed files find each other by relative paths only.
# Component "runtime" is all that a wheel holds.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
include(cmake/Static.cmake)

# A search path that CMake is to rewrite on installing ends in an empty entry, which means the
# working folder. So each file has one path, that serves both in the build folder and once installed.
function(tarn_set_search_path target)
    set_target_properties(${target} PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "${ARGN}")
endfunction()

set(private_dir ${CMAKE_INSTALL_LIBDIR}/tarn)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/tarn)
set(system_libraries protobuf-c pcre2-8 ${OpenMP_C_LIB_NAMES} m ${CMAKE_DL_LIBS})
if(TARN_SLEEF)
    list(PREPEND system_libraries sleef)
endif()

# A oneDNN that is not the system's travels with us, in a folder where it shadows nobody else's.
if(TARN_ONEDNN)
    get_filename_component(onednn_dir ${ONEDNN_LIBRARY} DIRECTORY)
    if(onednn_dir IN_LIST CMAKE_C_IMPLICIT_LINK_DIRECTORIES)
        list(PREPEND system_libraries dnnl)
    else()
        # The runtimes are there only if the system's are too old; see scripts/lib/onednn.sh.
        foreach(name libdnnl.so.3 libstdc++.so.6 libgcc_s.so.1 libgomp.so.1)
            if(EXISTS ${onednn_dir}/${name})
                file(REAL_PATH ${onednn_dir}/${name} file)
                install(PROGRAMS ${file} DESTINATION ${private_dir} RENAME ${name} COMPONENT runtime)
            endif()
        endforeach()
        install(FILES ${onednn_dir}/../share/doc/dnnl/LICENSE
                      ${onednn_dir}/../share/doc/dnnl/THIRD-PARTY-PROGRAMS
                DESTINATION ${CMAKE_INSTALL_DOCDIR}/onednn COMPONENT runtime OPTIONAL)
        file(CREATE_LINK ${onednn_dir} ${PROJECT_BINARY_DIR}/onednn SYMBOLIC)
        tarn_set_search_path(tarn $ORIGIN/onednn $ORIGIN/tarn)
        target_link_libraries(tarn_static INTERFACE
                              $<INSTALL_INTERFACE:$<INSTALL_PREFIX>/${private_dir}/libdnnl.so.3>)
        set(pc_onednn "\${libdir}/tarn/libdnnl.so.3 -Wl,-rpath,\${libdir}/tarn")
    endif()
endif()
list(TRANSFORM system_libraries PREPEND -l)
target_link_libraries(tarn_static INTERFACE ${system_libraries})

if(SKBUILD)
    # A wheel cannot hold symbolic links, so the library has one name there.
    set_property(TARGET tarn PROPERTY VERSION)
    set_property(TARGET tarn PROPERTY SOVERSION)
endif()
install(TARGETS tarn tarn_static EXPORT tarn
        LIBRARY COMPONENT runtime
        ARCHIVE COMPONENT development
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/tarn TYPE INCLUDE COMPONENT development)
install(FILES LICENSE ${TARN_ONNX_DIR}/reference/ops/GGML_LICENSE TYPE DOC COMPONENT runtime)
if(TARGET tarn_cuda)
    # cuBLAS and cuDNN are not shipped: the module also looks where they were when it was built.
    get_filename_component(cudnn_dir ${CUDNN_LIBRARY} DIRECTORY)
    tarn_set_search_path(tarn_cuda ${CUDAToolkit_LIBRARY_DIR} ${cudnn_dir})
    install(TARGETS tarn_cuda LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT runtime)
endif()
if(TARGET tarn_images)
    install(TARGETS tarn_images LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT runtime)
endif()
if(TARGET tarn_cli)
    file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
    tarn_set_search_path(tarn_cli $ORIGIN $ORIGIN/${bin_to_lib})
    install(TARGETS tarn_cli RUNTIME COMPONENT runtime)
    install(FILES ${PROJECT_BINARY_DIR}/tarn.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1
            COMPONENT manual OPTIONAL)
    install(FILES ${PROJECT_BINARY_DIR}/tarn.bash RENAME tarn COMPONENT manual OPTIONAL
            DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
endif()

install(EXPORT tarn NAMESPACE tarn:: FILE tarnConfig.cmake DESTINATION ${package_dir}
        COMPONENT development)
write_basic_package_version_file(tarnConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/tarnConfigVersion.cmake DESTINATION ${package_dir}
        COMPONENT development)

file(RELATIVE_PATH pc_includedir ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(JOIN system_libraries " " pc_system_libraries)
configure_file(cmake/tarn.pc.in tarn.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/tarn.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig
        COMPONENT development)

set(CPACK_GENERATOR TGZ)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR})
set(CPACK_PACKAGE_FILE_NAME tarn-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
include(CPack)
