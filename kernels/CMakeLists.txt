# librowsort, static and shared, from one set of objects.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
# Quantiles have the same bits on every processor; see statistics.h.
add_compile_options($<$<COMPILE_LANGUAGE:C>:-ffp-contract=off>)

add_library(rowsort_host OBJECT rowsort.c task.c operation.c groups.c buffers.c key_rule.c error.c)
target_include_directories(rowsort_host PRIVATE . include)
add_subdirectory(cpu)
set(objects $<TARGET_OBJECTS:rowsort_host> ${rowsort_cpu_objects})
set(dependencies Threads::Threads)

if(ROWSORT_HAS_CUDA)
    add_subdirectory(cuda)
    target_include_directories(rowsort_cuda PRIVATE . include)
    list(APPEND objects $<TARGET_OBJECTS:rowsort_cuda>)
    # Naming the C++ runtime lets a project that knows only C link the static library.
    list(APPEND dependencies CUDA::cudart_static stdc++ m)
endif()

add_library(rowsort_static STATIC ${objects})
add_library(rowsort_shared SHARED ${objects})
add_library(rowsort::static ALIAS rowsort_static)
add_library(rowsort::rowsort ALIAS rowsort_shared)
foreach(library rowsort_static rowsort_shared)
    set_target_properties(${library} PROPERTIES OUTPUT_NAME rowsort LINKER_LANGUAGE C)
    target_link_libraries(${library} PRIVATE ${dependencies})
    target_include_directories(${library} INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
                                                    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
endforeach()
set_target_properties(rowsort_static PROPERTIES EXPORT_NAME static)
# A release that changes a struct of rowsort.h raises this.
set(abi_version 2)
set_target_properties(rowsort_shared PROPERTIES EXPORT_NAME rowsort
                      VERSION ${abi_version}.${PROJECT_VERSION_MINOR}.${PROJECT_VERSION_PATCH} SOVERSION ${abi_version}
                      LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(rowsort_shared PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

if(ROWSORT_BUILD_BENCH)
    add_subdirectory(bench)
endif()
if(ROWSORT_BUILD_PYTHON)
    add_subdirectory(python)
endif()
