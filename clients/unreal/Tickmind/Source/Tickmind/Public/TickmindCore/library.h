#pragma once

#include <string>

namespace tickmind {

/** The four functions of the native library's tickmind.h. The library must stay loaded while a client uses them. */
struct NativeLibrary {
    void *(*open)(const char *options) = nullptr;
    void (*send)(void *handle, const char *message) = nullptr;
    const char *(*poll)(void *handle) = nullptr;
    void (*close)(void *handle) = nullptr;
    /** Why the library could not be loaded, if so. The game gets it as the model's error. */
    std::string error;

    /** `symbol` takes a function's name and gives its address or null, as `dlsym` does. */
    template <typename Symbol>
    static NativeLibrary resolve(Symbol symbol) {
        NativeLibrary library;
        library.open = reinterpret_cast<decltype(library.open)>(symbol("tickmind_open"));
        library.send = reinterpret_cast<decltype(library.send)>(symbol("tickmind_send"));
        library.poll = reinterpret_cast<decltype(library.poll)>(symbol("tickmind_poll"));
        library.close = reinterpret_cast<decltype(library.close)>(symbol("tickmind_close"));
        return library;
    }
};

/** A model for the native library. The paths are in UTF-8. */
struct ModelOptions {
    /** A GGUF file. */
    std::string path;
    /** With 0, the library chooses. */
    int threads = 0;
    /** A file in which answers are kept for the next launch, or empty. */
    std::string store;
};

} // namespace tickmind
