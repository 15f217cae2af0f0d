// The part of Godot's C interface that the extension uses, with the layout that it has had since Godot 4.2.
// `godot --headless --dump-gdextension-interface` writes the whole header; each type here names its counterpart.
#pragma once

#include <array>
#include <cstdint>

namespace tickmind::godot {

using Bool = uint8_t;
using GetFunction = void (*(*)(const char *name))(); // GDExtensionInterfaceGetProcAddress

// GDExtensionVariantType
enum class Type : int32_t { nil = 0, boolean = 1, string = 4, string_name = 21 };

// GDExtensionInitializationLevel
enum class Level : int32_t { scene = 2 };

// GDExtensionInitialization
struct Initialization {
    Level minimum_level;
    void *userdata;
    void (*initialize)(void *userdata, Level level);
    void (*deinitialize)(void *userdata, Level level);
};

// GDExtensionCallError
struct CallError {
    enum class Kind : int32_t { ok = 0, invalid_argument = 2, too_many_arguments = 3, too_few_arguments = 4 };
    Kind kind;
    int32_t argument;
    int32_t expected;
};

// GDExtensionPropertyInfo
struct PropertyInfo {
    Type type;
    void *name;
    void *class_name;
    uint32_t hint;
    void *hint_string;
    uint32_t usage;
};

constexpr uint32_t default_property_usage = 6;
constexpr uint32_t default_method_flags = 1;

// GDExtensionClassMethodInfo
struct MethodInfo {
    void *name;
    void *userdata;
    void (*call)(void *userdata, void *instance, void *const *variants, int64_t count, void *result, CallError *error);
    void (*typed_call)(void *userdata, void *instance, void *const *arguments, void *result);
    uint32_t flags;
    Bool has_result;
    PropertyInfo *result;
    int32_t result_metadata;
    uint32_t argument_count;
    PropertyInfo *arguments;
    int32_t *arguments_metadata;
    uint32_t default_argument_count;
    void **default_arguments;
};

// GDExtensionClassCreationInfo2
struct ClassInfo {
    Bool is_virtual;
    Bool is_abstract;
    Bool is_exposed;
    std::array<void *, 11> property_callbacks;
    void *(*create)(void *userdata);
    void (*destroy)(void *userdata, void *instance);
    std::array<void *, 5> virtual_method_callbacks;
    void *userdata;
};

// Godot's functions, under their own names.
struct Interface {
    void *(*classdb_construct_object)(const void *class_name);
    void (*classdb_register_extension_class2)(void *library, const void *name, const void *parent, const ClassInfo *);
    void (*classdb_register_extension_class_method)(void *library, const void *class_name, const MethodInfo *);
    void (*classdb_unregister_extension_class)(void *library, const void *class_name);
    void (*(*get_variant_from_type_constructor)(Type))(void *variant, void *value);
    void (*(*get_variant_to_type_constructor)(Type))(void *value, void *variant);
    void (*object_set_instance)(void *object, const void *class_name, void *instance);
    void (*string_name_new_with_latin1_chars)(void *name, const char *text, Bool is_static);
    void (*string_new_with_utf8_chars)(void *string, const char *text);
    int64_t (*string_to_utf8_chars)(const void *string, char *text, int64_t most_bytes);
    void (*(*variant_get_ptr_destructor)(Type))(void *value);
    Type (*variant_get_type)(const void *variant);
};

} // namespace tickmind::godot
