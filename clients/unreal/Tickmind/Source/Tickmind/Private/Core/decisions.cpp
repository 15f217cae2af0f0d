#include "decisions.h"

namespace tickmind {
namespace {

constexpr std::size_t most_file_bytes = 256'000'000;
constexpr std::size_t most_retired = 256;
constexpr int usual_prepared_cells = 2000;
constexpr int most_prepared_cells = 1'000'000;

}  // namespace

std::optional<std::string> Decisions::load(std::string_view json, std::string& error) {
    if (json.size() > most_file_bytes) {
        error = "the file is over the limit of 256 MB";
        return std::nullopt;
    }
    const Document file(json);
    if (!file.error().empty()) {
        error = "the file is damaged: " + file.error();
        return std::nullopt;
    }
    auto policy = Policy::read(file.root(), error);
    if (!policy) return std::nullopt;
    const std::string name = policy->decision.name;
    Entry& entry = entries_[name];
    retire(entry);
    replace_policy(entry, std::move(policy));
    entry.definition = entry.policy->decision.definition_json;
    send_definition(name, entry);
    return name;
}

void Decisions::follow(std::string_view name, std::string_view toml) {
    const auto [place, added] = entries_.try_emplace(std::string(name));
    Entry& entry = place->second;
    if (!added && (toml.empty() || toml == entry.toml)) return;
    if (!entry.definition.empty()) {
        return events_.warn(place->first + ": a policy is loaded, so its definition stands, and the TOML is not used");
    }
    entry.toml = toml;
    send_definition(place->first, entry);
}

void Decisions::prepare(std::string_view name, std::optional<int> max_cells) {
    follow(name, "");
    auto& [key, entry] = *entries_.find(name);
    entry.prepared_cells = max_cells > 0 ? std::min(*max_cells, most_prepared_cells) : usual_prepared_cells;
    send_preparation(key, entry);
}

Decisions::Entry* Decisions::find(std::string_view name) {
    const auto found = entries_.find(name);
    if (found != entries_.end() && found->second.policy) return &found->second;
    if (!events_.first_about(name)) return nullptr;
    if (found == entries_.end()) {
        events_.warn("there is no decision " + json_text(name) + "; load its policy, follow it or define it");
    } else {
        events_.warn(json_text(name) + " has no answers until a host sends it; load a policy for it");
    }
    return nullptr;
}

Request Decisions::check(Entry& entry, const State& state, const Texts* allowed) {
    const Request request = entry.policy->request(state, allowed);
    if (!request.good() && entry.bad_states++ == 0) {
        events_.warn(entry.policy->decision.name + ": " + request.fault() + " (later bad states are only counted)");
    }
    return request;
}

Stats Decisions::stats(std::string_view name) const {
    Stats sum;
    for (const auto& [key, entry] : entries_) {
        if (!entry.policy || !(name.empty() || name == key)) continue;
        for (std::size_t i = 0; i < sum.sources.size(); ++i) sum.sources[i] += entry.sources[i];
        sum.bad_states += entry.bad_states;
        sum.holds_dropped += entry.holds.dropped();
        sum.live_rows += static_cast<std::int64_t>(entry.policy->live_rows());
        sum.baked_rows += static_cast<std::int64_t>(entry.policy->baked_rows());
    }
    return sum;
}

void Decisions::on_connected() {
    for (auto& [name, entry] : entries_) send_definition(name, entry);
}

void Decisions::send_definition(const std::string& name, Entry& entry) {
    entry.agreed = false;
    if (!entry.definition.empty()) {
        link_.send("define", Fields().json("definition", entry.definition));
    } else if (!entry.toml.empty()) {
        link_.send("define", Fields().text("toml", entry.toml).text("decision", name));
    } else {
        link_.send("follow", Fields().text("decision", name));
    }
    send_preparation(name, entry);
}

void Decisions::send_preparation(const std::string& name, const Entry& entry) {
    if (entry.prepared_cells == 0) return;
    link_.send("prepare", Fields().text("decision", name).whole("max_cells", entry.prepared_cells));
}

void Decisions::replace_policy(Entry& entry, std::unique_ptr<Policy> policy) {
    if (entry.policy && !entry.policy->decision.same_cells(policy->decision)) entry.holds.clear();
    entry.policy = std::move(policy);
}

void Decisions::on_message(const std::string& type, Json message) {
    const std::string name = message["decision"].text_or_empty();
    const auto found = entries_.find(name);
    std::string error;
    if (found == entries_.end()) {
        if (type == "policy") error = "the game asked for no such decision; does a TOML text have another name?";
    } else if (Entry& entry = found->second; type == "policy") {
        error = take_policy(entry, message["policy"]);
    } else if (entry.agreed && type == "rules") {
        error = entry.policy->learn_rules(message["rules"]);
    } else if (entry.agreed) {
        error = type == "cells" ? entry.policy->learn_rows(message["table"])
                                : entry.policy->learn_student(message["student"], message["threshold"]);
    }
    if (!error.empty()) events_.warn("in the host's " + type + " for " + json_text(name) + ", " + error);
}

std::string Decisions::take_policy(Entry& entry, Json file) {
    std::string error;
    entry.agreed = false;
    auto decision = Decision::read(file, error);
    if (!decision) return error;
    const bool loaded = !entry.definition.empty();
    if (loaded && !entry.policy->decision.same_cells(*decision)) return "the cells are not the loaded policy's";
    auto rules = Rules::read(*decision, file["rules"], error);
    if (!rules) return error;
    retire(entry);
    if (!loaded) replace_policy(entry, std::make_unique<Policy>(std::move(*decision), std::move(*rules)));
    entry.policy->report.reset();
    entry.agreed = true;
    return "";
}

void Decisions::retire(Entry& entry) {
    if (!entry.policy) return;
    auto table = entry.policy->drop_live_layer();
    if (retired_.size() < most_retired) retired_.push_back(std::move(table));
}

void Decisions::update(double now_s) {
    if (!retired_.empty() && retired_.back()->free_some()) retired_.pop_back();
    if (!link_.connected()) return;
    for (auto& [name, entry] : entries_) {
        if (!entry.agreed) continue;
        auto report = entry.policy->report.take(entry.policy->decision, now_s);
        if (report) link_.send("report", report->text("decision", name));
    }
}

}  // namespace tickmind
