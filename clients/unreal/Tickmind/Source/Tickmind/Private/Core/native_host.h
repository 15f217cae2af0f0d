#pragma once

#include <optional>

#include "TickmindCore/library.h"

namespace tickmind {

/** One use of the native library, which runs the model in the game's own process. */
class NativeHost {
public:
    NativeHost(NativeLibrary library, ModelOptions model);
    ~NativeHost();
    NativeHost(const NativeHost &) = delete;
    NativeHost &operator=(const NativeHost &) = delete;

    /** Returns what is wrong. Only if nothing is may the others be called. */
    std::string open();
    void send(const std::string &message) { library_.send(handle_, message.c_str()); }
    std::optional<std::string> poll();

private:
    NativeLibrary library_;
    ModelOptions model_;
    void *handle_ = nullptr;
};

} // namespace tickmind
