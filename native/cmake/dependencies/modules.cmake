# The back ends that ggml loads at run time: it takes the best one that the machine can run.
# llama.cpp's own build makes them need a shared ggml-base, which Windows does not look for beside a plugin.
# Here each has the part of ggml-base that it uses, and needs only the system's libraries.
set(GGML "${LLAMA}/ggml/src")
file(GLOB cpu_sources "${GGML}/ggml-cpu/*.c" "${GGML}/ggml-cpu/*.cpp" "${GGML}/ggml-cpu/tiled/*.cpp")
list(APPEND cpu_sources "${GGML}/ggml-cpu/llamafile/sgemm.cpp")

add_library(module-log OBJECT module_log.cpp)
target_link_libraries(module-log PRIVATE ggml-base)

function(tickmind_module target name)
    target_sources(${target} PRIVATE $<TARGET_OBJECTS:module-log>)
    set_target_properties(${target} PROPERTIES OUTPUT_NAME tickmind-${name} EXCLUDE_FROM_ALL OFF)
    if(WIN32)
        set_target_properties(${target} PROPERTIES PREFIX "")
    endif()
    tickmind_seal(${target} ggml_backend_init ggml_backend_score)
    install(TARGETS ${target} LIBRARY DESTINATION bin COMPONENT tickmind)
endfunction()

function(tickmind_cpu_module name arch)
    cmake_parse_arguments(PARSE_ARGV 2 cpu "" "" "FLAGS;FEATURES")
    # The test of the processor must run on any processor, so it is compiled without the flags.
    add_library(cpu-${name}-test OBJECT "${GGML}/ggml-cpu/arch/${arch}/cpu-feats.cpp")
    add_library(cpu-${name} MODULE $<TARGET_OBJECTS:cpu-${name}-test> ${cpu_sources}
        "${GGML}/ggml-cpu/arch/${arch}/quants.c" "${GGML}/ggml-cpu/arch/${arch}/repack.cpp")
    # Repacked weights serve only the vector code, so the baseline is 0.3 MB smaller without them.
    if(cpu_FLAGS)
        list(APPEND cpu_FEATURES GGML_USE_CPU_REPACK)
    endif()
    foreach(target cpu-${name}-test cpu-${name})
        target_include_directories(${target} PRIVATE "${GGML}" "${GGML}/ggml-cpu")
        target_link_libraries(${target} PRIVATE ggml-base)
        target_compile_definitions(${target} PRIVATE ${cpu_FEATURES} _GNU_SOURCE
            GGML_BACKEND_BUILD GGML_BACKEND_DL GGML_BACKEND_SHARED GGML_USE_LLAMAFILE)
    endforeach()
    target_compile_options(cpu-${name} PRIVATE ${FASTEST} ${cpu_FLAGS} -w)
    if(WIN32)
        file(CONFIGURE OUTPUT cpu.def CONTENT "EXPORTS\nggml_backend_init\nggml_backend_score\n")
        target_link_options(cpu-${name} PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/cpu.def")
    endif()
    tickmind_module(cpu-${name} cpu-${name})
endfunction()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
    set(flags -msse4.2 -mavx -mavx2 -mbmi2 -mf16c -mfma)
    set(features GGML_SSE42 GGML_AVX GGML_AVX2 GGML_BMI2 GGML_F16C GGML_FMA)
    tickmind_cpu_module(x64 x86)
    tickmind_cpu_module(avx2 x86 FLAGS ${flags} FEATURES ${features})
    tickmind_cpu_module(avx512 x86
        FLAGS ${flags} -mavx512f -mavx512cd -mavx512vl -mavx512dq -mavx512bw -mavx512vbmi -mavx512vnni
        FEATURES ${features} GGML_AVX512 GGML_AVX512_VBMI GGML_AVX512_VNNI)
else()
    # Zig has its own names for the features of a processor.
    if(ZIG)
        set(flags -mcpu=generic+v8_2a+dotprod+fullfp16)
    else()
        set(flags -march=armv8.2-a+dotprod+fp16)
    endif()
    tickmind_cpu_module(armv8 arm)
    tickmind_cpu_module(dotprod arm FLAGS ${flags} FEATURES GGML_USE_DOTPROD GGML_USE_FP16_VECTOR_ARITHMETIC)
endif()

# Where there is no Vulkan loader this module does not load, and the CPU does the work.
if(TICKMIND_VULKAN)
    block()
        set(BUILD_SHARED_LIBS ON)
        set(GGML_BACKEND_DL ON)
        set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/bin")
        add_subdirectory("${GGML}/ggml-vulkan" ggml-vulkan EXCLUDE_FROM_ALL)
    endblock()
    target_compile_options(ggml-vulkan PRIVATE -Os -w)
    tickmind_module(ggml-vulkan vulkan)
endif()
