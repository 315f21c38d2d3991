set(key_sorts)
foreach(bits 64 32 16 8)
    foreach(indexed true false)
        set(source ${CMAKE_CURRENT_BINARY_DIR}/key_sort_${bits}_indexed_${indexed}.cu)
        configure_file(key_sort.cu.in ${source} @ONLY)
        list(APPEND key_sorts ${source})
    endforeach()
endforeach()

add_library(rowsort_cuda OBJECT ${key_sorts} backend.cu binning.cu copy_first.cu gather.cu groups.cu
                                middle_axis.cu quantiles.cu radix_select.cu radix_sort.cu ranks.cu
                                ranks_by_search.cu scan.cu select.cu short_groups.cu short_rows.cu small_k.cu
                                sort.cu threshold.cu top_k.cu)
target_include_directories(rowsort_cuda PRIVATE . .. ../include)
set_target_properties(rowsort_cuda PROPERTIES POSITION_INDEPENDENT_CODE ON CUDA_VISIBILITY_PRESET hidden)
