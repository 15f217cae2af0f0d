#include "host.h"

#include <cstring>

using namespace tickmind;

namespace {

constexpr size_t overhead_bytes = 200; // of a message that waits, however short

} // namespace

tickmind_host::tickmind_host(std::string options)
    : worker_([this](const Error &error) { outbox_.send_error(error); }, [this] { session_.advance(); }),
      model_(worker_, outbox_), search_(worker_, outbox_), session_({outbox_, worker_, model_, search_}) {
    worker_.post(Priority::setup, [this, options = std::move(options)] { session_.open(options); });
    // The session starts last, so that none of its jobs runs if a thread cannot be started.
    model_.worker().start();
    search_.worker().start();
    worker_.start();
}

tickmind_host::~tickmind_host() {
    stop();
    for (Worker *each : {&worker_, &model_.worker(), &search_.worker()}) {
        each->join();
    }
}

void tickmind_host::stop() {
    for (Worker *each : {&worker_, &model_.worker(), &search_.worker()}) {
        each->stop();
    }
}

void tickmind_host::send(const char *message) {
    const size_t size_bytes = strnlen(message, max_message_bytes + 1);
    if (size_bytes > max_message_bytes) {
        outbox_.send_error(Error("the message is over the limit of 4 MB", Status::too_large),
                           id_in({message, size_bytes}));
    } else if (unread_bytes_ > max_unread_bytes) {
        outbox_.send_error(Error("the message is dropped, since 16 MB are still to be read", Status::too_many),
                           id_in({message, size_bytes}));
    } else {
        unread_bytes_ += size_bytes + overhead_bytes;
        worker_.post(Priority::setup, [this, frame = std::string(message, size_bytes)] {
            unread_bytes_ -= frame.size() + overhead_bytes;
            session_.receive(frame);
        });
    }
}
