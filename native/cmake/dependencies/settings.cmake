# What the dependencies and the library must agree on.
if(NOT EXISTS "${TICKMIND_SOURCES}/llama.cpp/CMakeLists.txt")
    message(FATAL_ERROR "Set TICKMIND_SOURCES to the folder that `python -m tickmind.package sources` prints.")
endif()
file(TO_CMAKE_PATH "${TICKMIND_SOURCES}" TICKMIND_SOURCES)
set(LLAMA "${TICKMIND_SOURCES}/llama.cpp")

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
# Each target chooses its own level of optimisation.
set(CMAKE_C_FLAGS_RELEASE -DNDEBUG)
set(CMAKE_CXX_FLAGS_RELEASE -DNDEBUG)
add_compile_options(-ffunction-sections -fdata-sections)
# A game may exit while the library's threads still run.
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,Clang,AppleClang>:-fno-c++-static-destructors>)

# Phones cannot list the libraries in a folder, and all of Apple's processors have the instructions that matter.
if(APPLE OR ANDROID)
    set(TICKMIND_MODULES OFF)
else()
    set(TICKMIND_MODULES ON)
endif()

find_package(Threads REQUIRED)

# Leaves a shared library with the symbols that match those patterns, and no need for a C++ runtime.
function(tickmind_seal target)
    if(APPLE)
        target_link_options(${target} PRIVATE LINKER:-dead_strip)
        return()
    endif()
    target_link_options(${target} PRIVATE LINKER:--gc-sections)
    if(NOT ZIG AND NOT TICKMIND_DEPENDENCIES)
        target_link_options(${target} PRIVATE -static-libstdc++ $<IF:$<BOOL:${WIN32}>,-static,-static-libgcc>)
    endif()
    if(NOT WIN32)
        set(script "${CMAKE_CURRENT_BINARY_DIR}/${target}.map")
        file(CONFIGURE OUTPUT "${script}" CONTENT "{ global: ${ARGN}; local: *; };\n")
        target_link_options(${target} PRIVATE "LINKER:--version-script=${script}")
        # With Zig, dlclose does not run a library's destructors. They run at exit, so their code must still be there.
        target_link_options(${target} PRIVATE LINKER:-z,nodelete)
    endif()
endfunction()
