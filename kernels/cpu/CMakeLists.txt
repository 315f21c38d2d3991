add_library(rowsort_cpu OBJECT backend.c)
target_include_directories(rowsort_cpu PRIVATE .. ../include)
