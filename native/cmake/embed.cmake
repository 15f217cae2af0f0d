# tickmind_embed(FOLDER FILE...) writes embedded.h and embedded.cpp, with each file as `tickmind::embedded::STEM`.
function(tickmind_embed folder)
    foreach(path IN LISTS ARGN)
        cmake_path(GET path STEM name)
        set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${path}")
        file(SIZE "${path}" size_bytes)
        file(READ "${path}" bytes HEX)
        string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}")
        string(APPEND declarations "extern const std::string_view ${name};\n")
        string(APPEND definitions "const std::string_view ${name}{\"${bytes}\", ${size_bytes}};\n")
    endforeach()
    file(CONFIGURE OUTPUT "${folder}/embedded.h" @ONLY
        CONTENT "#pragma once\n#include <string_view>\nnamespace tickmind::embedded {\n@declarations@}\n")
    file(CONFIGURE OUTPUT "${folder}/embedded.cpp" @ONLY
        CONTENT "#include \"embedded.h\"\nnamespace tickmind::embedded {\n@definitions@}\n")
endfunction()
