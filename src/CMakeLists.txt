find_package(PkgConfig REQUIRED)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)

# All of the command but main, which the tests and fuzzers link too.
add_library(rowsort_command STATIC
    batch_arrange.c batch_sort.c channel.c command_bench.c command_generate.c command_helper.c command_inspect.c
    command_sort.c crash.c crew.c describe.c dry_run.c help.c helper.c job.c job_begin.c job_execute.c job_memory.c
    job_sort.c json.c merge.c offsets.c option_table.c options.c outputs.c plan.c plan_carry.c plan_gaps.c
    plan_outside.c plan_targets.c progress.c report.c resources.c schedule.c schedule_choose.c schedule_spans.c
    schedule_store.c selection.c shared_file.c stamp.c suggest.c summary.c team.c unit.c verify.c verify_row.c
    worker.c)
target_include_directories(rowsort_command PUBLIC .)
target_link_libraries(rowsort_command PUBLIC rowsort_io rowsort_static MPI::MPI_C PkgConfig::JANSSON)
if(ROWSORT_HAS_CUDA)
    target_sources(rowsort_command PRIVATE gpu_cuda.c)
    target_link_libraries(rowsort_command PUBLIC CUDA::cudart_static ${CMAKE_DL_LIBS})
else()
    target_sources(rowsort_command PRIVATE gpu_absent.c)
endif()

add_executable(rowsort main.c)
target_link_libraries(rowsort PRIVATE rowsort_command)
