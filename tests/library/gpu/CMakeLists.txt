add_executable(rowsort-gpu-tests main.cu graph_capture.cu bad_offsets.cu choice_of_gpu.cu large_jobs.cu
                                 operations.cu)
target_link_libraries(rowsort-gpu-tests PRIVATE rowsort::static Threads::Threads ${CMAKE_DL_LIBS})
add_test(NAME library-gpu-only COMMAND rowsort-gpu-tests)
set_tests_properties(library-gpu-only PROPERTIES SKIP_RETURN_CODE 77)
