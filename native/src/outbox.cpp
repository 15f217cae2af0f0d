#include "outbox.h"

#include <utility>

namespace tickmind {
namespace {

constexpr size_t much_unread_bytes = 1'000'000;

std::string message_of(const std::string &type, const Json &fields) {
    Json message = {{"type", type}};
    message.update(fields);
    return dumped(message);
}

Json fields_of(const Error &error, const Json &id) {
    return {{"status", static_cast<int>(error.status)}, {"message", error.what()}, {"id", id}};
}

} // namespace

void Outbox::send(const std::string &type, const Json &fields, const std::string &topic) {
    std::string message = message_of(type, fields);
    const std::lock_guard guard(lock_);
    if (!topic.empty() && unread_bytes_ > much_unread_bytes) {
        unread_.remove_if([&](const Entry &entry) {
            unread_bytes_ -= entry.topic == topic ? entry.message.size() : 0;
            return entry.topic == topic;
        });
    }
    if (unread_bytes_ > max_unread_bytes) {
        ++dropped_;
        return;
    }
    unread_bytes_ += message.size();
    unread_.push_back({std::move(message), topic});
}

void Outbox::send_error(const Error &error, const Json &id) {
    send("error", fields_of(error, id));
}

const char *Outbox::take() {
    const std::lock_guard guard(lock_);
    if (!unread_.empty()) {
        taken_ = std::move(unread_.front().message);
        unread_.pop_front();
        unread_bytes_ -= taken_.size();
    } else if (dropped_ > 0) {
        const std::string count = std::to_string(std::exchange(dropped_, 0));
        const Error error(count + " messages were dropped, since 16 MB were unread; poll in every frame",
                          Status::too_many);
        taken_ = message_of("error", fields_of(error, nullptr));
    } else {
        return nullptr;
    }
    return taken_.c_str();
}

size_t Outbox::unread_bytes() {
    const std::lock_guard guard(lock_);
    return unread_bytes_;
}

} // namespace tickmind
