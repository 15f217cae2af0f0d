#pragma once

#include "TickmindCore/client.h"
#include "link.h"

namespace tickmind {

/** Keeps a server running as the game's child, and the link pointed at it. */
class Launcher {
public:
    Launcher(std::unique_ptr<Process> process, Link& link, Events& events);
    ~Launcher();

    void start(ServerCommand server);
    void stop();
    void update(double now_s);

private:
    enum class Phase { Idle, Waiting, Starting, Serving };

    void launch(double now_s);
    void read_url(double now_s);
    void log_errors();
    void give_up(const std::string& reason, double now_s);
    void end(Phase next);

    std::unique_ptr<Process> process_;
    Link& link_;
    Events& events_;
    Texts command_;
    std::string token_;
    Phase phase_ = Phase::Idle;
    Backoff backoff_;
    /** The lines that each pipe has begun. */
    std::string output_, errors_;
    /** The last whole line on stderr, which usually says why the server has ended. */
    std::string last_words_;
};

}  // namespace tickmind
