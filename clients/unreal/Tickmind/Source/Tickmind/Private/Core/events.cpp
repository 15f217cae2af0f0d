#include "events.h"

namespace tickmind {
namespace {

constexpr std::size_t most_events = 65'536;
constexpr std::size_t most_logs = 64;
constexpr std::size_t most_subjects = 1024;

}  // namespace

void Events::push(Event event) {
    if (queue_.size() < most_events) {
        queue_.push_back(std::move(event));
    } else {
        ++dropped_;
    }
}

void Events::log(LogLevel level, std::string message) {
    if (++log_count_ <= most_logs) {
        push([level, line = std::move(message)](Listener& listener) { listener.on_log(level, line); });
    } else {
        ++dropped_;
    }
}

bool Events::first_about(std::string_view subject) {
    return subjects_.size() < most_subjects && !subjects_.count(subject) && subjects_.emplace(subject).second;
}

void Events::deliver(Listener& listener) {
    const std::size_t dropped = std::exchange(dropped_, 0);
    log_count_ = 0;
    for (const Event& event : std::exchange(queue_, {})) event(listener);
    if (dropped) listener.on_log(LogLevel::Warning, std::to_string(dropped) + " log lines or events were dropped");
}

}  // namespace tickmind
