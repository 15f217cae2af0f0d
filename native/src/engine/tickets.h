// The client's open `ask`s. Each ends in one `answer`, unless it is cancelled.
#pragma once

#include <map>
#include <set>

#include "engine/request_queue.h"
#include "outbox.h"

namespace tickmind {

class Tickets {
public:
    struct Ticket {
        std::shared_ptr<Lookup> lookup;
        Cell cell;
        Allowed allowed;
        double deadline_s;
    };

    Tickets(Outbox &outbox, RequestQueue &queue) : outbox_(outbox), queue_(queue) {}

    void open(const std::string &id, Ticket ticket);
    void cancel(const std::string &id);
    // Ends those for that cell. With no answer, they have failed.
    void settle(const Lookup &lookup, const Cell &cell, const ModelAnswer *answer, const std::string &model);
    void expire(double now_s);
    void fail_all();
    void send(const std::string &id, const std::string &status, const Json &answer = nullptr);

private:
    using Key = std::pair<const Lookup *, std::string>;

    Outbox &outbox_;
    RequestQueue &queue_;
    std::map<std::string, Ticket> by_id_;
    std::map<Key, std::set<std::string>> ids_by_cell_;
    std::set<std::pair<double, std::string>> ids_by_deadline_;
};

} // namespace tickmind
