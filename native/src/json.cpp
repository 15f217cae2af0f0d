#include "json.h"

#include <algorithm>
#include <cmath>
#include <toml++/toml.hpp>
#include <vector>

#include "errors.h"
#include "text/pattern.h"
#include "text/text.h"

namespace tickmind {
namespace {

constexpr size_t max_depth = 32;
constexpr size_t max_keys = 4096; // an object that keeps its order takes time with their square
constexpr size_t shown_chars = 80;
constexpr double largest_exact_integer = 9e15;

void check_shape(size_t depth, size_t keys) {
    if (depth > max_depth) {
        throw Error("the message is nested deeper than the limit of " + std::to_string(max_depth) + " levels");
    }
    if (keys > max_keys) {
        throw Error("an object has more than " + std::to_string(max_keys) + " keys, which is the limit");
    }
}

void check_shape_of_json(std::string_view source) {
    std::vector<size_t> keys_by_level;
    bool is_in_text = false;
    for (size_t at = 0; at < source.size(); ++at) {
        const char letter = source[at];
        if (is_in_text) {
            at += letter == '\\' ? 1 : 0;
            is_in_text = letter != '"';
        } else if (letter == '"') {
            is_in_text = true;
        } else if (letter == '{' || letter == '[') {
            keys_by_level.push_back(0);
            check_shape(keys_by_level.size(), 0);
        } else if ((letter == '}' || letter == ']') && !keys_by_level.empty()) {
            keys_by_level.pop_back();
        } else if (letter == ':' && !keys_by_level.empty()) {
            check_shape(0, ++keys_by_level.back());
        }
    }
}

void restore_integers(Json &value) {
    if (value.is_structured()) {
        std::for_each(value.begin(), value.end(), restore_integers);
    } else if (value.is_number_float()) {
        const double number = value;
        if (number == std::trunc(number) && std::abs(number) < largest_exact_integer) {
            value = static_cast<int64_t>(number);
        }
    }
}

Json from_toml(const toml::node &node, size_t depth);

Json from_toml_table(const toml::table &table, size_t depth) {
    check_shape(depth, table.size());
    std::vector<const toml::key *> keys;
    for (const auto &[key, value] : table) {
        keys.push_back(&key);
    }
    std::sort(keys.begin(), keys.end(), [](auto *a, auto *b) { return a->source().begin < b->source().begin; });
    Json object = Json::object();
    for (const toml::key *key : keys) {
        object[std::string(key->str())] = from_toml(*table.get(key->str()), depth + 1);
    }
    return object;
}

Json from_toml(const toml::node &node, size_t depth) {
    switch (node.type()) {
    case toml::node_type::table:
        return from_toml_table(*node.as_table(), depth);
    case toml::node_type::array: {
        check_shape(depth, 0);
        Json array = Json::array();
        for (const toml::node &item : *node.as_array()) {
            array.push_back(from_toml(item, depth + 1));
        }
        return array;
    }
    case toml::node_type::string:
        return node.as_string()->get();
    case toml::node_type::integer:
        return node.as_integer()->get();
    case toml::node_type::floating_point:
        return node.as_floating_point()->get();
    case toml::node_type::boolean:
        return node.as_boolean()->get();
    default:
        throw Error("the file has a date or a time, which no key takes; put it in quotes");
    }
}

} // namespace

Json parse_json(std::string_view source) {
    check_shape_of_json(source);
    try {
        Json value = Json::parse(source);
        restore_integers(value);
        return value;
    } catch (const Json::exception &error) {
        throw Error("it is not valid JSON: " + std::string(first_chars(valid_utf8(error.what()), 200)));
    }
}

Json parse_toml(std::string_view source) {
    // toml++ would overflow the stack on a key with thousands of parts.
    if (compiled(R"((?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){100})").search(source)) {
        throw Error("the file is nested too deeply");
    }
    try {
        return from_toml(toml::parse(source), 1);
    } catch (const toml::parse_error &error) {
        throw Error("not valid TOML: " + valid_utf8(error.description()) + " (at line " +
                    std::to_string(error.source().begin.line) + ")");
    }
}

Json id_in(std::string_view message) {
    const std::string start = valid_utf8(message.substr(0, 1024));
    const std::optional<Match> id = compiled(R"re("id"\s*:\s*"([^"\\]{0,256})")re").search(start);
    return id ? Json(id->groups[1]) : Json();
}

std::string dumped(const Json &value) {
    return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string shown(const Json &value) {
    const std::string whole = dumped(value);
    const std::string start(first_chars(whole, shown_chars));
    return start.size() < whole.size() ? start + "..." : whole;
}

} // namespace tickmind
