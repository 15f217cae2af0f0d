// The messages about decisions, and the batches that they lead to. For the session's thread.
#pragma once

#include "engine/model_client.h"
#include "engine/tickets.h"
#include "store/store.h"

namespace tickmind {

class Decisions {
public:
    Decisions(Outbox &outbox, ModelClient &model) : outbox_(outbox), model_(model), tickets_(outbox, queue_) {}

    void open_store(const std::filesystem::path &path, const std::string &model_fingerprint);

    void define(const Fields &message);
    void follow(const Fields &message);
    void decide(const Fields &message);
    void report(const Fields &message);
    void ask(const Fields &message);
    void expect(const Fields &message);
    void prepare(const Fields &message);
    void cancel(const std::string &id) { tickets_.cancel(id); }

    void pass_time(double dt_s) { now_s_ += dt_s; }
    // Ends what is overdue, sends the rows that have changed, and gives the model its next batches.
    void advance();

private:
    std::shared_ptr<Lookup> find(const Fields &message) const;
    void send_policy(Lookup &lookup);
    Answer decide(const std::shared_ptr<Lookup> &lookup, const Fields &question);
    void add_miss(const std::shared_ptr<Lookup> &lookup, const Cell &cell);
    void send_batch(Need need, Priority priority, bool &is_under_way);
    void take_answers(const Batch &batch, const std::vector<std::optional<ModelAnswer>> &answers);
    void use_store(const std::function<void(Store &)> &work);

    Outbox &outbox_;
    ModelClient &model_;
    RequestQueue queue_;
    Tickets tickets_;
    std::map<std::string, std::shared_ptr<Lookup>> lookups_;
    std::optional<Store> store_;
    bool has_store_failed_ = false;
    double now_s_ = 0;
    bool is_ticket_batch_under_way_ = false;
    bool is_miss_batch_under_way_ = false;
    bool is_other_batch_under_way_ = false;
};

} // namespace tickmind
