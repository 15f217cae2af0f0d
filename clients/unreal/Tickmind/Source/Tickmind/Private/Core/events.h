#pragma once

#include <functional>
#include <set>

#include "TickmindCore/listener.h"

namespace tickmind {

/** Holds what the game must hear until the end of `update`, when it is safe for a handler to call the client. */
class Events {
public:
    using Event = std::function<void(Listener&)>;

    void push(Event event);
    /** Past a few dozen in one update, these two only count. */
    void log(LogLevel level, std::string message);
    void warn(std::string message) { log(LogLevel::Warning, std::move(message)); }
    /** Whether this is the first warning about `subject`. Allocates only if so. */
    bool first_about(std::string_view subject);
    /** What the handlers cause is kept for the next time. */
    void deliver(Listener& listener);

private:
    std::vector<Event> queue_;
    std::set<std::string, std::less<>> subjects_;
    std::size_t log_count_ = 0, dropped_ = 0;
};

}  // namespace tickmind
