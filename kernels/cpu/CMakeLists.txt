# The CPU back end. Its vector code is compiled once for each method and word size.
include_directories(.. ../include)
include(CheckSymbolExists)
check_symbol_exists(__x86_64__ "" ROWSORT_X86_METHODS)

# Clang warns when a sanitizer keeps it from following a loop's pragma.
add_compile_options($<$<C_COMPILER_ID:Clang,AppleClang>:-Wno-pass-failed>)

add_library(rowsort_cpu OBJECT backend.c groups.c method.c move.c parallel.c ranks.c shares.c tiles.c top_k.c)
set(objects $<TARGET_OBJECTS:rowsort_cpu>)

function(add_method method vector_bits)
    foreach(word_bits 32 64)
        set(variant rowsort_cpu_${method}_${word_bits})
        add_library(${variant} OBJECT routines.c lone.c stable.c ties.c candidates.c quantiles.c encode.c
                                      monotone.c first.c runs.c merge.c quicksort.c network.c
                                      transpose.c windows.c)
        target_compile_definitions(${variant} PRIVATE METHOD=${method} VECTOR_BITS=${vector_bits}
                                                      WORD_BITS=${word_bits})
        # The encoding loops rely on -O3 to be vectorised, and distributions build with -O2.
        target_compile_options(${variant} PRIVATE ${ARGN}
                               $<IF:$<BOOL:${ROWSORT_SANITIZE}>,-O1,$<$<NOT:$<CONFIG:Debug>>:-O3>>)
        list(APPEND objects $<TARGET_OBJECTS:${variant}>)
    endforeach()
    target_sources(rowsort_cpu_${method}_32 PRIVATE counting.c)
    set(objects ${objects} PARENT_SCOPE)
endfunction()

add_method(portable 128)
if(ROWSORT_X86_METHODS)
    set(avx2_flags -mavx2 -mbmi -mbmi2 -mpopcnt)
    add_method(avx2 256 ${avx2_flags})
    add_method(avx512 512 ${avx2_flags} -mavx512f -mavx512dq -mavx512bw -mavx512vl)
    target_sources(rowsort_cpu PRIVATE split_orders.c)
    target_compile_definitions(rowsort_cpu PRIVATE ROWSORT_X86_METHODS=1)
endif()

set(rowsort_cpu_objects ${objects} PARENT_SCOPE)
