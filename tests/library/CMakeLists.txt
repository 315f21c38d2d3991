add_executable(rowsort-library-tests main.c cases.c case_list.c operation_cases.c run_case.c expect.c contract.c
                                     patterns.c reference.c reference_statistics.c device.c)
target_link_libraries(rowsort-library-tests PRIVATE rowsort::static Threads::Threads m)
target_compile_options(rowsort-library-tests PRIVATE -ffp-contract=off)
if(ROWSORT_HAS_CUDA)
    target_link_libraries(rowsort-library-tests PRIVATE CUDA::cudart_static)
endif()

if(ROWSORT_SANITIZE)
    set(depth --quick)
endif()
foreach(method avx512 avx2 portable)
    add_test(NAME library-${method} COMMAND rowsort-library-tests --device cpu ${depth})
    set_tests_properties(library-${method} PROPERTIES ENVIRONMENT ROWSORT_CPU=${method} SKIP_RETURN_CODE 77)
endforeach()
add_test(NAME library-gpu COMMAND rowsort-library-tests --device gpu)
set_tests_properties(library-gpu PROPERTIES SKIP_RETURN_CODE 77)

add_test(NAME library-exports
         COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DLIBRARY=$<TARGET_FILE:rowsort_shared>
                 -DHEADER=${PROJECT_SOURCE_DIR}/kernels/include/rowsort.h
                 -P ${CMAKE_CURRENT_SOURCE_DIR}/check_exports.cmake)

add_executable(rowsort-example example.c)
target_link_libraries(rowsort-example PRIVATE rowsort::rowsort)
add_test(NAME library-example COMMAND rowsort-example)
set_tests_properties(library-example PROPERTIES PASS_REGULAR_EXPRESSION
                     "^b.1.=2 d.3.=2 a.0.=0.5 c.2.=-1\ng.2.=4 e.0.=3 h.3.=1.5 f.1.=1\n$")

# The benchmark checks every result, so a small run tests it and its peers.
if(TARGET rowsort-bench)
    set(shapes 100 3x5000 40000 power-law log-normal 100:top-8 40000:top-50 power-law:top-3 365:quantiles
               log-normal:quantiles 100:ranks 50:first-axis 50:top-4:first-axis 50:quantiles:first-axis)
    list(JOIN shapes , shapes)
    add_test(NAME bench COMMAND rowsort-bench --elements 200000 --repeats 1 --types int32,float16
                                --keys uniform,few --shapes ${shapes})
endif()

if(ROWSORT_HAS_CUDA)
    add_subdirectory(gpu)
endif()
