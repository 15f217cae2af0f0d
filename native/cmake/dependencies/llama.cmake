# llama.cpp and ggml, as static libraries with hidden symbols, so that they cannot meet another plugin's copy.
set(CMAKE_POLICY_DEFAULT_CMP0077 NEW)
set(BUILD_SHARED_LIBS OFF)
set(LLAMA_ALL_WARNINGS OFF)
foreach(feature ACCELERATE BLAS CCACHE NATIVE OPENMP)
    set(GGML_${feature} OFF)
endforeach()
set(GGML_METAL ${TICKMIND_METAL})
if(TICKMIND_MODULES)
    set(GGML_CPU OFF)
endif()
add_subdirectory("${LLAMA}" llama.cpp EXCLUDE_FROM_ALL)
set_target_properties(llama ggml ggml-base PROPERTIES EXCLUDE_FROM_ALL OFF)
set_target_properties(llama ggml ggml-base PROPERTIES C_VISIBILITY_PRESET hidden CXX_VISIBILITY_PRESET hidden)

# Zig turns -O3 into -O2, unless it goes straight to Clang.
if(ZIG)
    set(FASTEST "SHELL:-Xclang -O3" -fomit-frame-pointer)
else()
    set(FASTEST -O3)
endif()

target_compile_options(llama PRIVATE -Os -w)
target_compile_options(ggml PRIVATE -Os -w)
target_compile_options(ggml-base PRIVATE -O2 -w)
target_precompile_headers(llama PRIVATE
    <algorithm> <array> <functional> <map> <memory> <set> <sstream> <string> <unordered_map> <vector>)
if(TARGET ggml-cpu)
    target_compile_options(ggml-cpu PRIVATE ${FASTEST} -w)
endif()

# An exported game has the libraries of all its plugins in one folder, where ggml would load any `ggml-cpu-*`.
file(READ "${LLAMA}/ggml/src/ggml-backend-reg.cpp" registry)
string(REPLACE "ggml-\")" "tickmind-\")" registry "${registry}")
string(REPLACE "\"GGML_BACKEND_PATH\"" "\"TICKMIND_BACKEND_PATH\"" registry "${registry}")
file(CONFIGURE OUTPUT registry.cpp CONTENT "@registry@" @ONLY)
set_target_properties(ggml PROPERTIES SOURCES "ggml-backend-dl.cpp;${CMAKE_CURRENT_BINARY_DIR}/registry.cpp")
target_include_directories(ggml PRIVATE "${LLAMA}/ggml/src")
