// The messages that wait for `tickmind_poll`.
#pragma once

#include <list>
#include <mutex>
#include <string>

#include "errors.h"
#include "json.h"

namespace tickmind {

// In either direction.
constexpr size_t max_unread_bytes = 16'000'000;

// For any thread.
class Outbox {
public:
    // Where much is unread, a message with a topic replaces the unread ones with the same.
    void send(const std::string &type, const Json &fields, const std::string &topic = "");
    // With an id, that ticket or reply has ended.
    void send_error(const Error &error, const Json &id = nullptr);
    // Valid until the next call.
    const char *take();
    size_t unread_bytes();

private:
    struct Entry {
        std::string message;
        std::string topic;
    };

    std::mutex lock_;
    std::list<Entry> unread_;
    size_t unread_bytes_ = 0;
    size_t dropped_ = 0;
    std::string taken_;
};

} // namespace tickmind
