# A toolchain file for Zig's C and C++ compiler. It needs -DZIG=PROGRAM and -DZIG_TARGET=ARCH-SYSTEM-ABI.
set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES ZIG ZIG_TARGET)
string(REGEX MATCH "^[^-]+" CMAKE_SYSTEM_PROCESSOR "${ZIG_TARGET}")

if(ZIG_TARGET MATCHES "windows")
    set(CMAKE_SYSTEM_NAME Windows)
    # llama.cpp enables the resource compiler, but nothing that is built here has resources.
    set(CMAKE_RC_COMPILER "${ZIG}")
elseif(ZIG_TARGET MATCHES "macos")
    set(CMAKE_SYSTEM_NAME Darwin)
    # CMake insists on this program, but does not run it when a library is linked with its final name.
    set(CMAKE_INSTALL_NAME_TOOL "${ZIG}" CACHE FILEPATH "")
    set(CMAKE_OSX_SYSROOT "" CACHE PATH "")
else()
    set(CMAKE_SYSTEM_NAME Linux)
endif()

# Zig builds its C++ runtime anew for each choice of -O and -s, so every link must name the same ones.
set(CMAKE_C_COMPILER "${ZIG}" cc -target ${ZIG_TARGET} -O2 -s)
set(CMAKE_CXX_COMPILER "${ZIG}" c++ -target ${ZIG_TARGET} -O2 -s)
set(CMAKE_LINK_DEPENDS_USE_LINKER OFF)

# CMAKE_AR cannot hold a program with an argument.
foreach(language C CXX)
    set(CMAKE_${language}_ARCHIVE_CREATE "\"${ZIG}\" ar qcs <TARGET> <OBJECTS>")
    set(CMAKE_${language}_ARCHIVE_APPEND "\"${ZIG}\" ar qs <TARGET> <OBJECTS>")
    set(CMAKE_${language}_ARCHIVE_FINISH "")
endforeach()
