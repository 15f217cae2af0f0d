#include "engine/decisions.h"

#include "text/text.h"

namespace tickmind {
namespace {

constexpr size_t max_decisions = 256;
constexpr size_t max_items = 10'000;
constexpr size_t rows_per_message = 256;
constexpr size_t backlog_bytes = 256'000; // while more is unread, changes pile up as cells and not as messages
constexpr size_t batch_cells = 8;
constexpr double miss_lifetime_s = 5;

// What a bad state or a bad list of actions leaves: the fallback keeps to the real actions among those given.
Allowed usable_among(const Decision &decision, const Json &names) {
    Json real = Json::array();
    for (const Json &name : names) {
        if (is_among(name, decision.actions)) {
            real.push_back(name);
        }
    }
    return decision.read_allowed(real.empty() ? Json() : real);
}

// None if the state or the allowed actions are bad.
std::optional<Cell> cell_in(const Decision &decision, const Fields &message) {
    if (message.has("state") == message.has("cell")) {
        throw Error("the message needs a state or a cell, and not both");
    }
    std::optional<Cell> cell;
    if (message.has("cell")) {
        cell = decision.grid.read_cell(message["cell"], message.get("texts", Json::array()));
    } else if (!message["state"].is_object()) {
        throw Error("state must be a mapping by name; got " + shown(message["state"]));
    }
    try {
        decision.read_allowed(message.get("allowed", nullptr));
        return cell ? cell : decision.grid.locate(message["state"]);
    } catch (const Error &) {
        return std::nullopt;
    }
}

} // namespace

void Decisions::open_store(const std::filesystem::path &path, const std::string &model_fingerprint) {
    try {
        store_.emplace(path, model_fingerprint);
    } catch (const Error &error) {
        outbox_.send_error(Error("the store " + path.u8string() + " cannot be used (" + error.what() +
                                     "); it is left as it is, and nothing will be saved",
                                 Status::failed));
    }
}

void Decisions::define(const Fields &message) {
    if (message.has("toml") == message.has("definition")) {
        throw Error("define needs a definition or toml, and not both");
    }
    const Json table =
        message.has("toml") ? parse_toml(checks::any_text(message["toml"], "toml")) : message["definition"];
    const std::string name = checks::text(message.get("decision", "decision"), "decision");
    const auto decision = std::make_shared<const Decision>(table, name);
    const auto earlier = lookups_.find(decision->name);
    if (earlier == lookups_.end()) {
        checks::room(lookups_.size(), max_decisions, "decisions");
    } else if (earlier->second->decision->blank_policy("") == decision->blank_policy("")) {
        send_policy(*earlier->second);
        return;
    } else {
        queue_.forget(*earlier->second);
    }
    Lookup &lookup = *(lookups_[decision->name] = std::make_shared<Lookup>(decision));
    if (!decision->ttl_s) {
        use_store([&](Store &store) {
            for (const auto &[cell_key, answer] : store.load(*decision, Lookup::max_answers)) {
                lookup.learn(cell_key, answer, now_s_);
            }
        });
    }
    send_policy(lookup);
}

void Decisions::follow(const Fields &message) {
    send_policy(*find(message));
}

void Decisions::send_policy(Lookup &lookup) {
    const Decision &decision = *lookup.decision;
    outbox_.send("policy", {{"decision", decision.name}, {"policy", decision.blank_policy(model_.name())}});
    lookup.resend_all();
}

void Decisions::decide(const Fields &message) {
    const std::shared_ptr<Lookup> lookup = find(message);
    Json answers = Json::array();
    for (const Json &question : checks::items(message["questions"], "questions", max_items)) {
        const Answer answer = decide(lookup, Fields(question, "a question", {"state", "allowed"}));
        answers.push_back(answer_message(*lookup->decision, answer, model_.name()));
    }
    outbox_.send("answers", {{"id", message["id"]}, {"answers", answers}});
}

Answer Decisions::decide(const std::shared_ptr<Lookup> &lookup, const Fields &question) {
    const Decision &decision = *lookup->decision;
    const Allowed usable = usable_among(decision, question.get("allowed", nullptr));
    const std::optional<Cell> cell = cell_in(decision, question);
    if (!cell) {
        return decision.fallback(usable);
    }
    const Allowed allowed = decision.narrowed(*cell, usable);
    if (const std::optional<Answer> answer = lookup->known(*cell, allowed)) {
        return *answer;
    }
    add_miss(lookup, *cell);
    return decision.fallback(allowed);
}

// With no student to audit, the sample matters only where the game has ruled out the action of a cell's rule.
void Decisions::report(const Fields &message) {
    const std::shared_ptr<Lookup> lookup = find(message);
    const Decision &decision = *lookup->decision;
    const Json misses = message.get("misses", Json::array());
    for (const Json &number : checks::items(misses, "misses", max_items)) {
        if (const Cell cell = decision.grid.read_cell(number, Json::array()); lookup->needs_model(cell)) {
            add_miss(lookup, cell);
        }
    }
    const Json sample = message.get("sample", Json::array());
    for (const Json &call : checks::items(sample, "sample", max_items)) {
        decide(lookup, Fields(call, "a call", {"cell", "allowed"}));
    }
}

// The latest miss goes first, since its agent is the likeliest to be in that cell still.
void Decisions::add_miss(const std::shared_ptr<Lookup> &lookup, const Cell &cell) {
    const double until_s = model_.is_loading() ? checks::infinity : now_s_ + miss_lifetime_s;
    queue_.add(lookup, cell, Need::miss, -now_s_, until_s);
}

void Decisions::ask(const Fields &message) {
    const std::string id = message["id"];
    const std::shared_ptr<Lookup> lookup = find(message);
    const Decision &decision = *lookup->decision;
    const double within_s = checks::number(message["within"], "within", 0);
    const std::optional<Cell> cell = cell_in(decision, message);
    if (!cell) {
        tickets_.send(id, "failed");
        return;
    }
    const Allowed allowed = decision.narrowed(*cell, decision.read_allowed(message.get("allowed", nullptr)));
    if (const std::optional<Answer> answer = lookup->known(*cell, allowed)) {
        tickets_.send(id, "ready", answer_message(decision, *answer, model_.name()));
    } else if (lookup->has_failed || !model_.takes_work()) {
        tickets_.send(id, "failed");
    } else {
        tickets_.open(id, {lookup, *cell, allowed, now_s_ + within_s});
    }
}

void Decisions::expect(const Fields &message) {
    const std::shared_ptr<Lookup> lookup = find(message);
    const double within_s = checks::number(message["within"], "within", 0);
    const double likelihood = checks::number(message.get("likelihood", 1), "likelihood", 0, 1);
    const std::optional<Cell> cell = cell_in(*lookup->decision, message);
    if (cell && likelihood > 0) {
        queue_.add(lookup, *cell, Need::expected, now_s_ + within_s / likelihood, now_s_ + within_s);
    }
}

void Decisions::prepare(const Fields &message) {
    const std::shared_ptr<Lookup> lookup = find(message);
    const Grid &grid = lookup->decision->grid;
    const size_t most = checks::count(message.get("max_cells", 2000), "max_cells", 1, 1'000'000);
    if (grid.text_count() == 0) {
        queue_.prepare(lookup, grid.spread(std::min(most, Lookup::max_answers)));
    }
}

std::shared_ptr<Lookup> Decisions::find(const Fields &message) const {
    const auto found = lookups_.find(checks::any_text(message["decision"], "decision"));
    if (found == lookups_.end()) {
        throw Error("there is no decision " + shown(message["decision"]) + "; load its policy, or define it",
                    Status::not_found);
    }
    return found->second;
}

void Decisions::advance() {
    tickets_.expire(now_s_);
    for (const auto &[name, lookup] : lookups_) {
        lookup->drop_expired(now_s_);
        while (outbox_.unread_bytes() < backlog_bytes) {
            const Json rows = lookup->take_changed_rows(rows_per_message);
            if (rows.empty()) {
                break;
            }
            outbox_.send("cells", {{"decision", name}, {"table", rows}});
        }
    }
    if (!model_.takes_work()) {
        tickets_.fail_all();
    } else if (model_.is_ready()) {
        send_batch(Need::ticket, Priority::ticket, is_ticket_batch_under_way_);
        send_batch(Need::miss, Priority::miss, is_miss_batch_under_way_);
        if (model_.throttle == ThrottleStep::full) {
            send_batch(Need::expected, Priority::background, is_other_batch_under_way_);
            send_batch(Need::prepared, Priority::background, is_other_batch_under_way_);
        }
    }
}

void Decisions::send_batch(Need need, Priority priority, bool &is_under_way) {
    const size_t most = model_.throttle >= ThrottleStep::small_batches ? 1 : batch_cells;
    const Batch batch = is_under_way ? Batch() : queue_.take(need, most, now_s_);
    if (batch.cells.empty()) {
        return;
    }
    is_under_way = true;
    struct Outcome {
        bool is_prepared = false;
        std::vector<std::optional<ModelAnswer>> answers;
    };
    const auto outcome = std::make_shared<Outcome>();
    const auto work = [decision = batch.lookup->decision, cells = batch.cells, outcome](Model &model) {
        model.decider().prepare(*decision);
        outcome->is_prepared = true;
        for (ModelAnswer &answer : model.decider().answer(*decision, cells)) {
            outcome->answers.emplace_back(std::move(answer));
        }
    };
    const auto done = [this, batch, outcome, &is_under_way](const std::optional<Error> &error) {
        is_under_way = false;
        if (error && model_.takes_work()) {
            batch.lookup->has_failed = !outcome->is_prepared && error->status == Status::too_large;
            outbox_.send_error(Error(batch.lookup->decision->name + ": " + error->what(), error->status));
        }
        outcome->answers.resize(batch.cells.size());
        take_answers(batch, outcome->answers);
    };
    model_.post(priority, work, done);
}

void Decisions::take_answers(const Batch &batch, const std::vector<std::optional<ModelAnswer>> &answers) {
    queue_.finish(batch);
    const Decision &decision = *batch.lookup->decision;
    for (size_t place = 0; place < answers.size(); ++place) {
        const Cell &cell = batch.cells[place];
        const std::optional<ModelAnswer> &answer = answers[place];
        if (answer) {
            batch.lookup->learn(cell.key(), *answer, now_s_);
        }
        if (answer && store_ && !decision.ttl_s) {
            store_->put(decision, cell, *answer);
        }
    }
    use_store([](Store &store) { store.flush(); }); // first, since a game may quit as soon as it has its answer
    for (size_t place = 0; place < answers.size(); ++place) {
        tickets_.settle(*batch.lookup, batch.cells[place], answers[place] ? &*answers[place] : nullptr, model_.name());
    }
}

// A fault is told once, until the store works again.
void Decisions::use_store(const std::function<void(Store &)> &work) {
    try {
        if (store_) {
            work(*store_);
        }
        has_store_failed_ = false;
    } catch (const Error &error) {
        if (!std::exchange(has_store_failed_, true)) {
            outbox_.send_error(Error(std::string("the store cannot be used just now: ") + error.what(), error.status));
        }
    }
}

} // namespace tickmind
