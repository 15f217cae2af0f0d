#pragma once

#include <map>

#include "TickmindCore/stats.h"
#include "holds.h"
#include "link.h"
#include "policy.h"
#include "variation.h"

namespace tickmind {

/** The game's decisions by name. It tells each server of them, and takes in the rows and students that it pushes. */
class Decisions {
public:
    /** What outlasts a decision's policy, which a host may replace. */
    struct Entry {
        /** The JSON of a loaded policy's decision, and the text of a defined one. With neither, it is followed. */
        std::string definition, toml;
        std::unique_ptr<Policy> policy;
        /** 0 unless the game has asked to have it prepared. */
        int prepared_cells = 0;
        /** Whether this connection's host has said that it means the same cells. */
        bool agreed = false;
        Holds holds;
        Variation variation;
        decltype(Stats::sources) sources{};
        std::int64_t bad_states = 0;

        void count(Source source) { ++sources[static_cast<std::size_t>(source)]; }
    };

    Decisions(Link& link, Events& events) : link_(link), events_(events) {}

    std::optional<std::string> load(std::string_view json, std::string& error);
    void follow(std::string_view name, std::string_view toml);
    void prepare(std::string_view name, std::optional<int> max_cells);

    /** Null unless its definition is here, which is logged once. Does not allocate after that. */
    Entry* find(std::string_view name);
    /** The policy's request. It counts a bad one, and logs the first. */
    Request check(Entry& entry, const State& state, const Texts* allowed);
    /** Of that decision, or of all if the name is empty. */
    Stats stats(std::string_view name) const;

    void on_connected();
    void on_message(const std::string& type, Json message);
    void update(double now_s);

private:
    void send_definition(const std::string& name, Entry& entry);
    void send_preparation(const std::string& name, const Entry& entry);
    void replace_policy(Entry& entry, std::unique_ptr<Policy> policy);
    std::string take_policy(Entry& entry, Json file);
    void retire(Entry& entry);

    Link& link_;
    Events& events_;
    std::map<std::string, Entry, std::less<>> entries_;
    std::vector<std::unique_ptr<Table>> retired_;
};

}  // namespace tickmind
