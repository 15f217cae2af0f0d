# Takes the dependencies from the folder that `python -m tickmind.package dependencies` prints.
if(NOT EXISTS "${TICKMIND_DEPENDENCIES}/lib/libllama.a")
    message(FATAL_ERROR "TICKMIND_DEPENDENCIES is ${TICKMIND_DEPENDENCIES}, which has no lib/libllama.a")
endif()

if(ZIG)
    file(GLOB TICKMIND_ARCHIVES "${TICKMIND_DEPENDENCIES}/lib/*.a")
else()
    set(TICKMIND_ARCHIVES "${TICKMIND_DEPENDENCIES}/lib/libtickmind-dependencies.so")
    set(CMAKE_INSTALL_RPATH "${TICKMIND_DEPENDENCIES}/lib")
endif()

file(GLOB modules "${TICKMIND_DEPENDENCIES}/bin/*")
file(COPY ${modules} DESTINATION "${CMAKE_BINARY_DIR}/bin")
install(FILES ${modules} DESTINATION bin COMPONENT tickmind)
