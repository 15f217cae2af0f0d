// The C boundary, which no exception crosses.
#include <future>

#include "host.h"
#include "platform.h"
#include "tickmind.h"

namespace {

// Parsing a model's vocabulary cannot be broken off, and freeing gigabytes takes time too.
constexpr std::chrono::milliseconds longest_close(120);

} // namespace

tickmind_host *tickmind_open(const char *options) {
    try {
        tickmind::pin_library();
        return new tickmind_host(options == nullptr ? "{}" : options);
    } catch (...) {
        return nullptr;
    }
}

void tickmind_send(tickmind_host *host, const char *message) {
    try {
        if (host != nullptr) {
            host->send(message == nullptr ? "" : message);
        }
    } catch (...) {
        return; // there is no memory for it
    }
}

const char *tickmind_poll(tickmind_host *host) {
    try {
        return host == nullptr ? nullptr : host->poll();
    } catch (...) {
        return nullptr;
    }
}

void tickmind_close(tickmind_host *host) {
    if (host == nullptr) {
        return;
    }
    host->stop();
    try {
        std::packaged_task<void()> freeing([host] { delete host; });
        const std::future<void> freed = freeing.get_future();
        std::thread thread(std::move(freeing));
        if (freed.wait_for(longest_close) == std::future_status::ready) {
            thread.join();
        } else {
            thread.detach();
        }
    } catch (...) {
        delete host; // no thread could be started
    }
}
