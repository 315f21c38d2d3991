add_executable(rowsort-gpu-tests main.cu graph_capture.cu bad_offsets.cu large_jobs.cu)
target_link_libraries(rowsort-gpu-tests PRIVATE rowsort::static)
add_test(NAME library-gpu-only COMMAND rowsort-gpu-tests)
set_tests_properties(library-gpu-only PROPERTIES SKIP_RETURN_CODE 77)

# The benchmark checks every result, so a small run tests it and its peers.
if(TARGET rowsort-bench)
    add_test(NAME bench COMMAND rowsort-bench --elements 200000 --repeats 1 --types int32,float16
                                --keys uniform,few --shapes 100,3x5000,40000,power-law,log-normal)
endif()
