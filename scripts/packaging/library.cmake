include(CMakePackageConfigHelpers)

install(FILES ${PROJECT_SOURCE_DIR}/kernels/include/rowsort.h TYPE INCLUDE)

# The two libraries are exported apart, since only the static one needs its user to have CUDA.
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/rowsort)
foreach(kind shared static)
    install(TARGETS rowsort_${kind} EXPORT rowsort-${kind})
    install(EXPORT rowsort-${kind} NAMESPACE rowsort:: DESTINATION ${package_folder})
endforeach()
configure_file(rowsort-config.cmake.in rowsort-config.cmake @ONLY)
# A program written for any earlier release compiles with this one.
write_basic_package_version_file(rowsort-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/rowsort-config.cmake
              ${CMAKE_CURRENT_BINARY_DIR}/rowsort-config-version.cmake DESTINATION ${package_folder})

file(RELATIVE_PATH include_folder ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
set(static_dependencies -pthread)
if(ROWSORT_HAS_CUDA)
    string(APPEND static_dependencies " -L${CUDAToolkit_LIBRARY_DIR} -lcudart_static -lstdc++ -lm -ldl -lrt")
endif()
configure_file(rowsort.pc.in rowsort.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/rowsort.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
