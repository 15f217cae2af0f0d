# tickmind_embed(FOLDER NAME FILE ...) writes embedded.h and embedded.cpp, with each file as `tickmind::embedded::NAME`.
function(tickmind_embed folder)
    while(ARGN)
        list(POP_FRONT ARGN name path)
        set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${path}")
        file(SIZE "${path}" size_bytes)
        file(READ "${path}" bytes HEX)
        string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}")
        string(APPEND declarations "extern const std::string_view ${name};\n")
        string(APPEND definitions "const std::string_view ${name}{\"${bytes}\", ${size_bytes}};\n")
    endwhile()
    file(CONFIGURE OUTPUT "${folder}/embedded.h" @ONLY
        CONTENT "#pragma once\n#include <string_view>\nnamespace tickmind::embedded {\n@declarations@}\n")
    file(CONFIGURE OUTPUT "${folder}/embedded.cpp" @ONLY
        CONTENT "#include \"embedded.h\"\nnamespace tickmind::embedded {\n@definitions@}\n")
endfunction()
