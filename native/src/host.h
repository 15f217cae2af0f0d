// What `tickmind_open` returns: a session, a model and a search, each on its own thread.
#pragma once

#include "session.h"

struct tickmind_host {
    explicit tickmind_host(std::string options);
    // Waits for the threads, which end within a step of their work.
    ~tickmind_host();

    void send(const char *message);
    const char *poll() { return outbox_.take(); }
    void stop();

private:
    tickmind::Outbox outbox_;
    std::atomic<size_t> unread_bytes_ = 0;
    tickmind::Worker worker_;
    tickmind::ModelClient model_;
    tickmind::SearchClient search_;
    tickmind::Session session_;
};
