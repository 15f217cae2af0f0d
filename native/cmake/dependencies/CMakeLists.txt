# The libraries that tickmind is linked with. They are a project of their own, so that they are built once for a target.
cmake_minimum_required(VERSION 3.25)
project(tickmind-dependencies C CXX)
include(settings.cmake)

option(TICKMIND_VULKAN "Build the Vulkan back end, which needs the Vulkan SDK" OFF)
option(TICKMIND_METAL "Build the Metal back end, which needs Xcode" OFF)

include(llama.cmake)
if(TICKMIND_MODULES)
    include(modules.cmake)
endif()

# The package that carries SQLite appends a function that names its own extensions. Nothing here calls it.
file(CONFIGURE OUTPUT sqlite/init.h CONTENT "#define sqlite3_sqlean_init 0\n")
add_library(sqlite STATIC "${TICKMIND_SOURCES}/sqlite/sqlite3.c")
target_include_directories(sqlite PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/sqlite")
target_compile_definitions(sqlite PRIVATE
    SQLITE_THREADSAFE=1 SQLITE_ENABLE_FTS5 SQLITE_DEFAULT_MEMSTATUS=0 SQLITE_DQS=0
    SQLITE_OMIT_DEPRECATED SQLITE_OMIT_LOAD_EXTENSION SQLITE_OMIT_SHARED_CACHE)
target_compile_options(sqlite PRIVATE -Os -w)

set(PCRE2 "${TICKMIND_SOURCES}/pcre2/src")
configure_file("${PCRE2}/config.h.generic" pcre2/config.h COPYONLY)
configure_file("${PCRE2}/pcre2.h.generic" pcre2/pcre2.h COPYONLY)
configure_file("${PCRE2}/pcre2_chartables.c.dist" pcre2/pcre2_chartables.c COPYONLY)
file(GLOB pcre2_sources "${PCRE2}/pcre2_*.c")
list(FILTER pcre2_sources EXCLUDE REGEX "_(dftables|fuzzsupport|jit_test)\\.c$")
add_library(pcre2 STATIC ${pcre2_sources} "${CMAKE_CURRENT_BINARY_DIR}/pcre2/pcre2_chartables.c")
target_include_directories(pcre2 PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/pcre2" "${PCRE2}")
target_compile_definitions(pcre2 PRIVATE HAVE_CONFIG_H PCRE2_CODE_UNIT_WIDTH=8 PCRE2_STATIC SUPPORT_UNICODE)
target_compile_options(pcre2 PRIVATE -Os -w)

add_executable(tickmind-quantize EXCLUDE_FROM_ALL quantize.cpp)
target_link_libraries(tickmind-quantize PRIVATE llama)

set(archives llama ggml ggml-base sqlite pcre2)
foreach(backend ggml-cpu ggml-metal)
    if(TARGET ${backend})
        list(APPEND archives ${backend})
    endif()
endforeach()
set_target_properties(${archives} PROPERTIES PREFIX lib PUBLIC_HEADER "")

if(PROJECT_IS_TOP_LEVEL OR IOS)
    install(TARGETS ${archives} ARCHIVE DESTINATION lib COMPONENT tickmind)
endif()
if(PROJECT_IS_TOP_LEVEL AND ZIG AND LINUX)
    include(shared.cmake)
endif()
if(NOT PROJECT_IS_TOP_LEVEL)
    set(TICKMIND_ARCHIVES ${archives} PARENT_SCOPE)
endif()
