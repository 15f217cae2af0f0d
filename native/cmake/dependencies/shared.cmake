# All of the dependencies behind their C interfaces, for programs that another compiler builds with a sanitizer.
# Zig has no AddressSanitizer and no libFuzzer, and its C++ runtime cannot be linked statically beside GCC's.
foreach(archive llama ggml ggml-base)
    target_compile_definitions(${archive} PRIVATE GGML_SHARED LLAMA_SHARED)
endforeach()
set_target_properties(sqlite pcre2 PROPERTIES C_VISIBILITY_PRESET default)

# An exception can only pass into the other compiler's code if both use the system's unwinder.
find_file(SYSTEM_UNWINDER libgcc_s.so.1 NO_DEFAULT_PATH
    PATHS /usr/lib/${CMAKE_SYSTEM_PROCESSOR}-linux-gnu /usr/lib64 /usr/lib)
if(SYSTEM_UNWINDER AND CMAKE_HOST_SYSTEM_PROCESSOR STREQUAL CMAKE_SYSTEM_PROCESSOR)
    add_library(tickmind-dependencies SHARED)
    foreach(archive ${archives})
        target_sources(tickmind-dependencies PRIVATE $<TARGET_OBJECTS:${archive}>)
    endforeach()
    set_target_properties(tickmind-dependencies PROPERTIES LINKER_LANGUAGE CXX)
    target_link_libraries(tickmind-dependencies PRIVATE "${SYSTEM_UNWINDER}")
    tickmind_seal(tickmind-dependencies ggml_* gguf_* llama_* pcre2_* sqlite3_*)
    install(TARGETS tickmind-dependencies LIBRARY DESTINATION lib COMPONENT tickmind)
endif()
