# The licences of what is linked into the libraries. SQLite is in the public domain, and needs no notice.
function(tickmind_licence name path)
    install(FILES "${path}" DESTINATION licences RENAME ${name}.txt COMPONENT tickmind)
endfunction()

tickmind_licence(llama.cpp "${LLAMA}/LICENSE")
tickmind_licence(nlohmann-json "${LLAMA}/licenses/LICENSE-jsonhpp")
tickmind_licence(pcre2 "${TICKMIND_SOURCES}/pcre2/LICENCE.md")
tickmind_licence(toml++ "${TICKMIND_SOURCES}/toml++/LICENSE")

# Mozilla's matrix code has its notice only at the top of its source.
file(READ "${LLAMA}/ggml/src/ggml-cpu/llamafile/sgemm.cpp" notice LIMIT 2000)
string(REGEX REPLACE "\n\n.*" "\n" notice "${notice}")
file(CONFIGURE OUTPUT llamafile.txt CONTENT "@notice@" @ONLY)
tickmind_licence(llamafile "${CMAKE_CURRENT_BINARY_DIR}/llamafile.txt")

if(ZIG)
    cmake_path(GET ZIG PARENT_PATH zig_folder)
    tickmind_licence(zig "${zig_folder}/LICENSE")
    tickmind_licence(libc++ "${zig_folder}/lib/libcxx/LICENSE.TXT")
    if(WIN32)
        tickmind_licence(mingw-w64 "${zig_folder}/lib/libc/mingw/COPYING")
    endif()
endif()
