#pragma once

#include <map>

#include "link.h"
#include "policy.h"

namespace tickmind {

/** The game's decisions by name. It tells each server of them, and takes in the rows and students that it pushes. */
class Decisions {
public:
    Decisions(Link& link, Events& events) : link_(link), events_(events) {}

    std::optional<std::string> load(std::string_view json, std::string& error);
    void follow(std::string_view name, std::string_view toml);
    void prepare(std::string_view name, std::optional<int> max_cells);

    /** Whether the game has loaded, followed or defined it. If not, that is logged once. */
    bool has(std::string_view name);
    /** Null unless its definition is here. */
    Policy* find(std::string_view name);
    /** Logs the first of a decision's requests that are bad. */
    void warn_once(std::string_view name, const Request& request);

    void on_connected();
    void on_message(const std::string& type, Json message);
    void update(double now_s);

private:
    struct Entry {
        /** The JSON of a loaded policy's decision, and the text of a defined one. With neither, it is followed. */
        std::string definition, toml;
        std::unique_ptr<Policy> policy;
        std::optional<Fields> preparation;
        /** Whether this connection's server has said that it means the same cells. */
        bool agreed = false;
        bool has_warned = false;
    };

    void send_definition(const std::string& name, Entry& entry);
    std::string take_policy(Entry& entry, Json file);
    void retire(Entry& entry);

    Link& link_;
    Events& events_;
    std::map<std::string, Entry, std::less<>> entries_;
    std::vector<std::unique_ptr<Table>> retired_;
};

}  // namespace tickmind
