// The messages that wait for `tickmind_poll`.
#pragma once

#include <deque>
#include <mutex>
#include <string>

#include "errors.h"
#include "json.h"

namespace tickmind {

// For any thread.
class Outbox {
public:
    void send(const std::string &type, const Json &fields);
    // With an id, that ticket or reply has ended.
    void send_error(const Error &error, const Json &id = nullptr);
    // Valid until the next call.
    const char *take();
    size_t unread_bytes();

private:
    std::mutex lock_;
    std::deque<std::string> unread_;
    size_t unread_bytes_ = 0;
    size_t dropped_ = 0;
    std::string taken_;
};

} // namespace tickmind
