#include "native_host.h"

#include "json_value.h"

namespace tickmind {

NativeHost::NativeHost(NativeLibrary library, ModelOptions model)
    : library_(std::move(library)), model_(std::move(model)) {}

NativeHost::~NativeHost() {
    if (handle_)
        library_.close(handle_);
}

std::string NativeHost::open() {
    if (!library_.error.empty())
        return "the native library did not load: " + library_.error;
    if (!library_.open)
        return "the native library lacks tickmind_open";
    if (!library_.send)
        return "the native library lacks tickmind_send";
    if (!library_.poll)
        return "the native library lacks tickmind_poll";
    if (!library_.close)
        return "the native library lacks tickmind_close";
    Fields options;
    options.text("model", model_.path);
    if (model_.threads > 0)
        options.whole("threads", model_.threads);
    if (!model_.store.empty())
        options.text("store", model_.store);
    handle_ = library_.open(options.dump().c_str());
    return handle_ ? "" : "the native library is out of memory";
}

std::optional<std::string> NativeHost::poll() {
    const char *message = library_.poll(handle_);
    return message ? std::optional<std::string>(message) : std::nullopt;
}

} // namespace tickmind
