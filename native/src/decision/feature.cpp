#include "decision/feature.h"

#include <cmath>
#include <set>

#include "data_files.h"
#include "errors.h"
#include "text/text.h"

namespace tickmind {
namespace {

constexpr size_t max_bins = 4096;
constexpr size_t max_sectors = 64;
constexpr size_t max_text_chars = 20'000;
constexpr double full_turn = 6.283185307179586;
// On a grid many vectors lie exactly between two sectors. This nudge puts them clockwise, however atan2 rounds.
constexpr double half_sector = 0.5 + 1e-9;
constexpr const char *type_names[] = {"number", "category", "flag", "vector", "text"};

std::string type_in(const Fields &fields) {
    if (fields.has("type")) {
        return lowered(checks::text(fields["type"], "type"));
    }
    if (fields.has("sectors")) {
        return "vector";
    }
    if (fields.has("edges")) {
        return "number";
    }
    if (fields.has("values")) {
        return "category";
    }
    return fields.has("yes") || fields.has("no") ? "flag" : "";
}

Texts ranges_in_words(const std::vector<double> &edges) {
    Texts ranges = {words("cell/below", {{"high", number_in_digits(edges.front())}})};
    for (size_t high = 1; high < edges.size(); ++high) {
        ranges.push_back(words("cell/between",
                               {{"low", number_in_digits(edges[high - 1])}, {"high", number_in_digits(edges[high])}}));
    }
    ranges.push_back(words("cell/from_on", {{"low", number_in_digits(edges.back())}}));
    return ranges;
}

Texts distances_in_words(const std::vector<double> &edges) {
    if (edges.empty()) {
        return {words("cell/any_distance")};
    }
    Texts distances = ranges_in_words(edges);
    for (std::string &span : distances) {
        span = words("cell/distance", {{"span", span}});
    }
    return distances;
}

bool is_sentence(const std::string &text) {
    return contains(".!?", last_chars(text, 1));
}

// A flag's words are as often a clause ("you have the key") as a quality ("locked").
std::string whole_if_clause(const std::string &text) {
    const std::string first = split(text, ' ')[0];
    const bool is_title = compiled(R"(\P{L}*(\p{Lu}\p{Ll}*(\P{L}+|\Z))+)").matches_whole(first);
    if (text.size() > first.size() + 1 && (is_title || is_among(first, wording("cell/clause_openings")))) {
        return capitalised(text) + (is_sentence(text) ? "" : ".");
    }
    return text;
}

// True and false equal 1 and 0.
Json comparable(const Json &value) {
    return value.is_boolean() ? Json(value.get<bool>() ? 1 : 0) : value;
}

std::string spelled(const Json &value) {
    if (value.is_null()) {
        return words("cell/no_value");
    }
    return value.is_string() ? value.get<std::string>() : capitalised(dumped(value));
}

double real(const Json &value) {
    if (!value.is_number() || std::isnan(value.get<double>())) {
        throw Error("must be a number; got " + shown(value));
    }
    return value.get<double>() + 0.0; // which turns -0.0, read by atan2 as south, into 0.0
}

} // namespace

std::string subject_of(const std::string &key, const Json &label) {
    const std::string name = label.is_null() ? replaced(key, "_", " ") : checks::text(label, "label");
    const bool is_proper = !label.is_null() && compiled(R"(\p{Lu})").match(name);
    if (is_proper || is_among(split(name, ' ')[0], wording("cell/determiners"))) {
        return capitalised(name);
    }
    return words("cell/subject", {{"name", name}});
}

Feature::Feature(std::string key, const Json &table) : key_(std::move(key)) {
    const Fields fields(table, "it");
    const std::string type = type_in(fields);
    if (!is_among(type, type_names)) {
        throw Error("it needs edges, values, yes and no, or a type out of number, category, flag, vector, text; got " +
                    shown(table));
    }
    type_ = static_cast<Type>(std::find(std::begin(type_names), std::end(type_names), type) - std::begin(type_names));
    table_ = {{"type", type}};
    switch (type_) {
    case Type::number:
        fields.allow_only({"type", "label", "edges", "words"});
        read_edges_and_words(fields);
        break;
    case Type::vector:
        fields.allow_only({"type", "label", "edges", "words", "sectors"});
        read_edges_and_words(fields);
        table_["sectors"] = sectors_ = checks::count(fields.get("sectors", 8), "sectors", 1, max_sectors);
        break;
    case Type::category:
        fields.allow_only({"type", "label", "values", "words"});
        read_category(fields);
        break;
    case Type::flag:
        fields.allow_only({"type", "label", "yes", "no"});
        values_ = {Json(false), Json(true)};
        words_ = {checks::text(fields["no"], "no"), checks::text(fields["yes"], "yes")};
        table_.update({{"yes", words_[1]}, {"no", words_[0]}});
        break;
    case Type::text:
        fields.allow_only({"type", "label"});
        break;
    }
    table_["label"] = fields.get("label", nullptr);
    subject_ = subject_of(key_, table_["label"]);
}

void Feature::read_edges_and_words(const Fields &fields) {
    const Json edges = fields.get("edges", Json::array());
    for (const Json &edge : checks::items(edges, "edges", max_bins - 1)) {
        edges_.push_back(checks::number(edge, "each of the edges"));
    }
    if (std::adjacent_find(edges_.begin(), edges_.end(), std::greater_equal<>()) != edges_.end()) {
        throw Error("edges must rise from left to right; got " + shown(edges));
    }
    if (type_ == Type::number && edges_.empty()) {
        throw Error("edges must hold at least one number");
    }
    if (type_ == Type::vector && !edges_.empty() && edges_[0] <= 0) {
        throw Error("edges are lengths, so they must be above 0; got " + shown(edges));
    }
    if (fields.has("words")) {
        words_ = checks::texts(fields["words"], "words", max_bins);
    } else {
        words_ = type_ == Type::number ? ranges_in_words(edges_) : distances_in_words(edges_);
    }
    if (words_.size() != edges_.size() + 1) {
        throw Error(std::to_string(edges_.size()) + " edges need " + std::to_string(edges_.size() + 1) +
                    " words; got " + std::to_string(words_.size()));
    }
    table_.update({{"edges", edges_}, {"words", words_}});
}

void Feature::read_category(const Fields &fields) {
    std::set<Json> different;
    for (const Json &value : checks::items(fields["values"], "values", max_bins)) {
        if (value.is_structured() || value.is_number_float()) {
            throw Error("values must be texts or whole numbers; got " + shown(value));
        }
        values_.push_back(value);
        words_.push_back(checks::text(spelled(value), "a value"));
        different.insert(comparable(value));
    }
    if (values_.empty() || different.size() < values_.size()) {
        throw Error("values must be one or more, and differ from each other; got " + shown(fields["values"]));
    }
    if (fields.has("words")) {
        words_ = checks::texts(fields["words"], "words", max_bins);
    }
    if (words_.size() != values_.size()) {
        throw Error("each value needs its words; got " + std::to_string(words_.size()) + " for " +
                    std::to_string(values_.size()));
    }
    table_.update({{"values", values_}, {"words", words_}});
}

size_t Feature::bin_of(const Json &value) const {
    if (type_ == Type::number) {
        return bin_of_length(real(value));
    }
    if (type_ == Type::vector) {
        if (!value.is_array() || value.size() != 2) {
            throw Error("must be two numbers (dx, dy); got " + shown(value));
        }
        const double x = real(value[0]);
        const double y = real(value[1]);
        const auto sectors = static_cast<double>(sectors_);
        const double sector = std::floor(std::atan2(x, y) * sectors / full_turn + half_sector);
        return bin_of_length(std::sqrt(x * x + y * y)) * sectors_ + static_cast<size_t>(sector + sectors) % sectors_;
    }
    for (size_t bin = 0; bin < values_.size(); ++bin) {
        if (comparable(values_[bin]) == comparable(value)) {
            return bin;
        }
    }
    throw Error("must be one of " + shown(values_) + "; got " + shown(value));
}

size_t Feature::bin_of_length(double length) const {
    return std::upper_bound(edges_.begin(), edges_.end(), length) - edges_.begin();
}

std::string Feature::text_of(const Json &value) const {
    if (!value.is_string() || char_count(value.get_ref<const std::string &>()) > max_text_chars) {
        throw Error("must be a text of at most " + std::to_string(max_text_chars) + " characters; got " + shown(value));
    }
    return value;
}

std::string Feature::sentence(size_t bin, const std::string &text) const {
    if (is_text()) {
        return words("cell/text", {{"subject", subject_}, {"text", text}});
    }
    const std::string own = phrase(bin);
    return is_sentence(own) ? own : words("cell/sentence", {{"subject", subject_}, {"words", own}});
}

std::string Feature::direction(size_t sector) const {
    const Json &compass = wording("cell/compass");
    if (compass.size() % sectors_ != 0) {
        const double degrees = std::nearbyint(360.0 * static_cast<double>(sector) / static_cast<double>(sectors_));
        return words("cell/bearing", {{"degrees", number_in_digits(degrees)}});
    }
    return words("cell/direction", {{"point", compass[sector * compass.size() / sectors_].get<std::string>()}});
}

std::string Feature::phrase(size_t bin) const {
    if (sectors_ == 1) {
        return type_ == Type::flag ? whole_if_clause(words_[bin]) : words_[bin];
    }
    if (words_ == Texts{words("cell/any_distance")}) {
        return direction(bin);
    }
    return words("cell/distance_and_direction",
                 {{"distance", words_[bin / sectors_]}, {"direction", direction(bin % sectors_)}});
}

std::vector<size_t> Feature::bins_named(const Json &given) const {
    std::set<size_t> all;
    for (const Json &value : given.is_array() ? given : Json::array({given})) {
        const std::vector<size_t> some = value.is_object() ? bins_of_range(value) : bins_of_name(value);
        if (some.empty()) {
            throw Error("it takes one of " + shown(values_.empty() ? Json(words_) : Json(values_)) + "; got " +
                        shown(value));
        }
        all.insert(some.begin(), some.end());
    }
    if (all.empty()) {
        throw Error("it takes at least one value");
    }
    return {all.begin(), all.end()};
}

// A vector's bin goes by its length, by its direction, and by the two together.
std::vector<Json> Feature::names_of(size_t bin) const {
    if (!values_.empty()) {
        return {values_[bin], Json(words_[bin])};
    }
    if (sectors_ == 1) {
        return {Json(words_[bin])};
    }
    const std::string point = replaced(direction(bin % sectors_), words("cell/direction", {{"point", ""}}), "");
    return {Json(words_[bin / sectors_]), Json(point), Json(phrase(bin))};
}

// Letter case is forgiven, unless it is all that tells two names apart.
std::vector<size_t> Feature::bins_of_name(const Json &name) const {
    std::vector<size_t> exact;
    std::vector<size_t> alike;
    std::set<std::string> spellings;
    for (size_t bin = 0; bin < bins(); ++bin) {
        const std::vector<Json> names = names_of(bin);
        if (values_.empty() ? is_among(name, names) : comparable(values_[bin]) == comparable(name)) {
            exact.push_back(bin);
        }
        const auto like = std::find_if(names.begin(), names.end(), [&](const Json &each) {
            return name.is_string() && lowered(stripped(spelled(each))) == lowered(stripped(spelled(name)));
        });
        if (like != names.end()) {
            alike.push_back(bin);
            spellings.insert(spelled(*like));
        }
    }
    return exact.empty() && spellings.size() == 1 ? alike : exact;
}

std::vector<size_t> Feature::bins_of_range(const Json &range) const {
    const Fields sides(range, "a range", {"from", "below"});
    const auto bins_below = [&](const char *side) {
        const auto edge = std::find(edges_.begin(), edges_.end(), checks::number(sides[side], side));
        if (edge == edges_.end()) {
            throw Error(std::string(side) + " must be one of the edges " + shown(edges_) + "; got " +
                        shown(sides[side]));
        }
        return static_cast<size_t>(edge - edges_.begin() + 1) * sectors_;
    };
    std::vector<size_t> found;
    const size_t end = sides.has("below") ? bins_below("below") : bins();
    for (size_t bin = sides.has("from") ? bins_below("from") : 0; bin < end && !range.empty(); ++bin) {
        found.push_back(bin);
    }
    return found;
}

} // namespace tickmind
