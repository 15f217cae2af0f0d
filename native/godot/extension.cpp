// The GDExtension: the class TickmindNative, over the four functions of tickmind.h.
#include <array>
#include <memory>
#include <new>
#include <string>
#include <type_traits>

#include "interface.h"
#include "tickmind.h"

namespace tickmind::godot {
namespace {

constexpr const char *class_name = "TickmindNative";
constexpr const char *parent_name = "RefCounted";

Interface api;
void *library;

// A String or a StringName. Each is one pointer, which is null for an empty one.
template <Type type>
struct Text {
    void *value = nullptr;

    Text() = default;
    explicit Text(const char *name) { api.string_name_new_with_latin1_chars(&value, name, false); }
    Text(const Text &) = delete;
    Text &operator=(const Text &) = delete;
    ~Text() { api.variant_get_ptr_destructor(type)(&value); }
};
using Name = Text<Type::string_name>;
using String = Text<Type::string>;

std::string to_utf8(const void *string) {
    std::string text(static_cast<size_t>(api.string_to_utf8_chars(string, nullptr, 0)), '\0');
    api.string_to_utf8_chars(string, text.data(), static_cast<int64_t>(text.size()));
    return text;
}

struct Close {
    template <typename Handle>
    void operator()(Handle *handle) const {
        tickmind_close(handle);
    }
};
using Instance = std::unique_ptr<std::remove_pointer_t<decltype(tickmind_open(nullptr))>, Close>;

void open(Instance &instance, const void *options, void *opened) {
    *static_cast<Bool *>(opened) = false;
    instance.reset();
    instance.reset(tickmind_open(to_utf8(options).c_str()));
    *static_cast<Bool *>(opened) = instance != nullptr;
}

void send(Instance &instance, const void *message, void *) {
    if (instance) {
        tickmind_send(instance.get(), to_utf8(message).c_str());
    }
}

void poll(Instance &instance, const void *, void *result) {
    const char *message = instance ? tickmind_poll(instance.get()) : nullptr;
    api.variant_get_ptr_destructor(Type::string)(result);
    api.string_new_with_utf8_chars(result, message ? message : "");
}

void close(Instance &instance, const void *, void *) {
    instance.reset();
}

struct Method {
    const char *name;
    const char *argument; // the name of its one String argument, or null
    Type result;
    void (*run)(Instance &instance, const void *argument, void *result);

    int32_t argument_count() const { return argument ? 1 : 0; }
};

std::array<Method, 4> methods{{
    {"open", "options", Type::boolean, open},
    {"send", "message", Type::nil, send},
    {"poll", nullptr, Type::string, poll},
    {"close", nullptr, Type::nil, close},
}};

void typed_call(void *userdata, void *instance, void *const *arguments, void *result) {
    const auto &method = *static_cast<Method *>(userdata);
    try {
        method.run(*static_cast<Instance *>(instance), method.argument ? arguments[0] : nullptr, result);
    } catch (const std::bad_alloc &) {
        // Godot is built without exceptions. The message is lost, and the client's deadline covers that.
    }
}

void call(void *userdata, void *instance, void *const *variants, int64_t count, void *result, CallError *error) {
    using Kind = CallError::Kind;
    const auto &method = *static_cast<Method *>(userdata);
    if (const int32_t expected = method.argument_count(); count != expected) {
        *error = {count > expected ? Kind::too_many_arguments : Kind::too_few_arguments, 0, expected};
        return;
    }
    String argument;
    if (method.argument) {
        if (api.variant_get_type(variants[0]) != Type::string) {
            *error = {Kind::invalid_argument, 0, static_cast<int32_t>(Type::string)};
            return;
        }
        api.get_variant_to_type_constructor(Type::string)(&argument.value, variants[0]);
    }
    Bool flag = false;
    String text;
    void *value = method.result == Type::string ? static_cast<void *>(&text.value) : &flag;
    void *arguments = &argument.value;
    typed_call(userdata, instance, &arguments, value);
    if (method.result != Type::nil) {
        api.get_variant_from_type_constructor(method.result)(result, value);
    }
    *error = {Kind::ok, 0, 0};
}

void register_method(Method &method) {
    Name owner(class_name), name(method.name), argument_name(method.argument ? method.argument : ""), no_name;
    String no_hint;
    PropertyInfo result{method.result, &no_name, &no_name, 0, &no_hint, default_property_usage};
    PropertyInfo argument{Type::string, &argument_name, &no_name, 0, &no_hint, default_property_usage};
    int32_t no_metadata = 0;

    MethodInfo info{};
    info.name = &name;
    info.userdata = &method;
    info.call = call;
    info.typed_call = typed_call;
    info.flags = default_method_flags;
    info.has_result = method.result != Type::nil;
    info.result = &result;
    info.argument_count = static_cast<uint32_t>(method.argument_count());
    info.arguments = &argument;
    info.arguments_metadata = &no_metadata;
    api.classdb_register_extension_class_method(library, &owner, &info);
}

void *create(void *) {
    auto *instance = new (std::nothrow) Instance();
    if (!instance) {
        return nullptr;
    }
    const Name name(class_name), parent(parent_name);
    void *object = api.classdb_construct_object(&parent);
    api.object_set_instance(object, &name, instance);
    return object;
}

void initialize(void *, Level level) {
    if (level != Level::scene) {
        return;
    }
    ClassInfo info{};
    info.is_exposed = true;
    info.create = create;
    info.destroy = [](void *, void *instance) { delete static_cast<Instance *>(instance); };
    const Name name(class_name), parent(parent_name);
    api.classdb_register_extension_class2(library, &name, &parent, &info);
    for (Method &method : methods) {
        register_method(method);
    }
}

void deinitialize(void *, Level level) {
    if (level == Level::scene) {
        const Name name(class_name);
        api.classdb_unregister_extension_class(library, &name);
    }
}

bool load_interface(GetFunction get) {
    const auto load = [get](auto &function, const char *name) {
        function = reinterpret_cast<std::remove_reference_t<decltype(function)>>(get(name));
        return function != nullptr;
    };
#define LOAD(name) load(api.name, #name)
    return LOAD(classdb_construct_object) && LOAD(classdb_register_extension_class2) &&
           LOAD(classdb_register_extension_class_method) && LOAD(classdb_unregister_extension_class) &&
           LOAD(get_variant_from_type_constructor) && LOAD(get_variant_to_type_constructor) &&
           LOAD(object_set_instance) && LOAD(string_name_new_with_latin1_chars) && LOAD(string_new_with_utf8_chars) &&
           LOAD(string_to_utf8_chars) && LOAD(variant_get_ptr_destructor) && LOAD(variant_get_type);
#undef LOAD
}

} // namespace

#ifdef _WIN32
#define TICKMIND_GODOT_EXPORT __declspec(dllexport)
#else
#define TICKMIND_GODOT_EXPORT __attribute__((visibility("default")))
#endif

extern "C" TICKMIND_GODOT_EXPORT Bool tickmind_godot_init(GetFunction get, void *handle, Initialization *result) {
    library = handle;
    *result = {Level::scene, nullptr, initialize, deinitialize};
    return load_interface(get);
}

} // namespace tickmind::godot
