#pragma once

#include <dlfcn.h>

#include "game.h"

/** As the plugin loads it with FPlatformProcess. */
inline NativeLibrary load_library(const std::string &path) {
    void *handle = dlopen(path.c_str(), RTLD_NOW);
    if (handle)
        return NativeLibrary::resolve([handle](const char *name) { return dlsym(handle, name); });
    NativeLibrary missing;
    missing.error = dlerror();
    return missing;
}

/** The far side of tests/clients/stand_in.c, for the host whose options have certain words. */
struct StandIn {
    std::string words;

    bool is_open() const { return host() != nullptr; }

    void say(const std::string &message) const {
        CHECK(is_open());
        function<void(void *, const char *)>("stand_in_say")(host(), message.c_str());
    }

    Texts take_heard() const {
        Texts heard;
        while (const char *message = is_open() ? function<const char *(void *)>("stand_in_heard")(host()) : nullptr)
            heard.emplace_back(message);
        return heard;
    }

private:
    void *host() const { return function<void *(const char *)>("stand_in_find")(words.c_str()); }

    template <typename Function>
    static Function *function(const char *name) {
        static void *const handle = dlopen(setting("WHOLE").c_str(), RTLD_NOW);
        return reinterpret_cast<Function *>(dlsym(handle, name));
    }
};
