#include "feature.h"

#include <algorithm>
#include <cmath>
#include <functional>

namespace tickmind {
namespace {

using ValueKind = State::Kind;

constexpr double full_turn = 6.283185307179586;
// On a grid many vectors lie exactly between two sectors. The nudge puts them clockwise, however atan2 rounds.
constexpr double half_sector = 0.5 + 1e-9;
constexpr std::size_t most_bins = 4096;
constexpr double most_sectors = 64;
constexpr std::ptrdiff_t most_text_chars = 20'000;

bool begins_char(char byte) { return (static_cast<unsigned char>(byte) & 0xC0) != 0x80; }

bool numeric(const State::Value& value) { return value.kind == ValueKind::Number || value.kind == ValueKind::Flag; }

bool same_value(const State::Value& a, const State::Value& b) {
    return numeric(a) ? numeric(b) && a.x == b.x : a.kind == b.kind && a.text == b.text;
}

/** A binary search with no branch on the value, which the processor could only guess at. */
std::size_t edges_reached(const std::vector<double>& edges, double value) {
    std::size_t reached = 0;
    for (std::size_t left = edges.size(); left > 0; left /= 2) {
        reached += (left - left / 2) * static_cast<std::size_t>(edges[reached + left / 2] <= value);
    }
    return reached;
}

void read_value(State& state, std::string_view key, Json json) {
    if (json.absent()) state.set_none(key);
    if (const auto number = json.number()) state.set_number(key, *number);
    if (const auto flag = json.flag()) state.set_flag(key, *flag);
    if (const auto text = json.text()) state.set_text(key, *text);
    if (const auto pair = json.numbers(); pair && pair->size() == 2) state.set_vector(key, (*pair)[0], (*pair)[1]);
}

const char* read_edges(Feature& feature, Json json) {
    auto edges = json["edges"].numbers();
    if (!edges || edges->size() >= most_bins) return "needs a list of up to 4,095 numbers as its edges";
    if (std::adjacent_find(edges->begin(), edges->end(), std::greater_equal<>()) != edges->end()) {
        return "needs edges that rise from left to right";
    }
    if (feature.kind == Feature::Kind::Vector) {
        const double sectors = json["sectors"].number().value_or(0);
        if (sectors < 1 || sectors > most_sectors || sectors != std::floor(sectors)) return "needs 1 to 64 sectors";
        feature.sectors = static_cast<std::size_t>(sectors);
    }
    feature.edges = std::move(*edges);
    feature.bins = (feature.edges.size() + 1) * feature.sectors;
    return nullptr;
}

const char* read_values(Feature& feature, Json json) {
    for (const Json item : json["values"].items()) {
        if (item.is_list() || item.is_object()) return "needs texts or whole numbers as its values";
        State one;
        read_value(one, "", item);
        feature.values.push_back(one.values().front());
    }
    feature.bins = feature.values.size();
    return feature.bins == 0 || feature.bins > most_bins ? "needs 1 to 4,096 values" : nullptr;
}

}  // namespace

std::optional<Feature> Feature::read(std::string_view key, Json json, std::string& error) {
    Feature feature;
    feature.name = key;
    feature.words = json["words"].texts();
    const std::string type = json["type"].text_or_empty();
    const char* fault = nullptr;
    if (type == "number" || type == "vector") {
        feature.kind = type == "number" ? Kind::Number : Kind::Vector;
        fault = read_edges(feature, json);
    } else if (type == "category") {
        feature.kind = Kind::Category;
        fault = read_values(feature, json);
    } else if (type == "flag") {
        feature.kind = Kind::Flag;
        feature.bins = 2;
        feature.words = {json["no"].text_or_empty(), json["yes"].text_or_empty()};
    } else if (type != "text") {
        fault = "needs a type out of number, category, flag, vector and text";
    }
    if (!fault) return feature;
    error = "feature " + json_text(key) + " " + fault;
    return std::nullopt;
}

std::optional<std::size_t> Feature::bin(const State::Value& value) const {
    switch (kind) {
    case Kind::Number:
        if (value.kind == ValueKind::Number && !std::isnan(value.x)) return edges_reached(edges, value.x);
        break;
    case Kind::Category:
        for (std::size_t i = 0; i < values.size(); ++i) {
            if (same_value(values[i], value)) return i;
        }
        break;
    case Kind::Flag:
        if (numeric(value) && (value.x == 0 || value.x == 1)) return static_cast<std::size_t>(value.x);
        break;
    case Kind::Vector:
        if (value.kind == ValueKind::Vector && !std::isnan(value.x) && !std::isnan(value.y)) {
            const double x = value.x + 0.0, y = value.y + 0.0;  // atan2 would read -0.0 as south
            const double count = static_cast<double>(sectors);
            const double sector = std::floor(std::atan2(x, y) * count / full_turn + half_sector);
            const double xx = x * x, yy = y * y;  // apart, so that no compiler fuses one into the sum
            const std::size_t ring = edges_reached(edges, std::sqrt(xx + yy));
            return ring * sectors + static_cast<std::size_t>(sector + count) % sectors;
        }
        break;
    case Kind::Text:
        if (value.kind != ValueKind::Text) break;
        if (std::count_if(value.text.begin(), value.text.end(), begins_char) <= most_text_chars) return std::size_t{0};
        break;
    }
    return std::nullopt;
}

std::string Feature::describe(std::size_t index) const {
    const std::string said = name + ": " + (index / sectors < words.size() ? words[index / sectors] : "?");
    return sectors > 1 ? said + ", at " + std::to_string(index % sectors * 360 / sectors) + " degrees" : said;
}

std::size_t Feature::input_count() const { return kind == Kind::Category ? bins : kind == Kind::Vector ? 3 : 1; }

void Feature::encode(std::size_t index, float* inputs) const {
    if (kind == Kind::Category) {
        std::fill_n(inputs, bins, 0.0f);
        inputs[index] = 1;
        return;
    }
    const std::size_t ring = index / sectors, last_ring = bins / sectors - 1;
    inputs[0] = last_ring ? 2 * static_cast<float>(ring) / static_cast<float>(last_ring) - 1 : -1;
    if (kind == Kind::Vector) {
        const double bearing = full_turn * static_cast<double>(index % sectors) / static_cast<double>(sectors);
        inputs[1] = static_cast<float>(std::sin(bearing));
        inputs[2] = static_cast<float>(std::cos(bearing));
    }
}

bool Feature::operator==(const Feature& other) const {
    return name == other.name && kind == other.kind && edges == other.edges && bins == other.bins &&
           std::equal(values.begin(), values.end(), other.values.begin(), other.values.end(), same_value);
}

State read_state(Json json) {
    State state;
    for (const auto& [key, value] : json.members()) read_value(state, key, value);
    return state;
}

}  // namespace tickmind
