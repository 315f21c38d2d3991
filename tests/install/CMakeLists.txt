# A user's project, which .ci/install builds: against an installed rowsort, or against the sources that
# it fetches from REPOSITORY at COMMIT.
cmake_minimum_required(VERSION 3.22)
project(rowsort_user LANGUAGES C)

if(REPOSITORY)
    include(FetchContent)
    FetchContent_Declare(rowsort GIT_REPOSITORY ${REPOSITORY} GIT_TAG ${COMMIT})
    FetchContent_MakeAvailable(rowsort)
else()
    find_package(rowsort 1.0 REQUIRED COMPONENTS static)
endif()

foreach(library rowsort static)
    add_executable(with-${library} ../library/example.c)
    target_link_libraries(with-${library} PRIVATE rowsort::${library})
endforeach()
