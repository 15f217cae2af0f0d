#include "json_value.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>

// A namespace of our own, since a shipped game links other modules' differently configured copies beside this one.
#define RAPIDJSON_NAMESPACE tickmind_rapidjson
#define RAPIDJSON_NOMEMBERITERATORCLASS  // that class derives from std::iterator, which C++17 deprecates
#include <rapidjson/document.h>
#include <rapidjson/error/en.h>
#include <rapidjson/stringbuffer.h>
#include <rapidjson/writer.h>

namespace tickmind {
namespace {

namespace rapid = tickmind_rapidjson;

constexpr int most_depth = 64;
constexpr std::size_t most_number_chars = 64;
constexpr long most_exponent = 308;

const rapid::Value& node(const void* value) {
    static const rapid::Value null;
    return value ? *static_cast<const rapid::Value*>(value) : null;
}

std::string_view view(const rapid::Value& value) { return {value.GetString(), value.GetStringLength()}; }

std::string written(const rapid::Value& value) {
    rapid::StringBuffer buffer;
    rapid::Writer<rapid::StringBuffer> writer(buffer);
    value.Accept(writer);
    return {buffer.GetString(), buffer.GetSize()};
}

enum class Range { Usual, Tiny, Refused };

Range range_of(std::string_view number) {
    if (number.size() > most_number_chars) return Range::Refused;
    const std::size_t mark = number.find_first_of("eE");
    if (mark == number.npos) return Range::Usual;
    const std::string_view digits = number.substr(0, mark);
    const std::size_t first = digits.find_first_not_of("0."), point = digits.find('.');
    if (first == digits.npos) return Range::Tiny;
    const long ones = static_cast<long>(point == digits.npos ? digits.size() : point);
    const long lead = ones - static_cast<long>(first) - (static_cast<long>(first) < ones ? 1 : 0);
    const long exponent = std::strtol(std::string(number.substr(mark + 1)).c_str(), nullptr, 10);
    return exponent >= most_exponent - lead ? Range::Refused
           : exponent <= -most_exponent - lead ? Range::Tiny
                                               : Range::Usual;
}

/**
 * RapidJSON 1.1.0, which Unreal has, reads outside its tables for numbers at the ends of a double's range, and writes
 * by recursion. So this refuses huge numbers and deep nesting, and turns tiny numbers into 0. Returns the error.
 */
const char* sanitize(std::string& text) {
    int depth = 0;
    for (std::size_t i = 0; i < text.size(); ++i) {
        const char c = text[i];
        if (c == '"') {
            for (++i; i < text.size() && text[i] != '"'; ++i) i += text[i] == '\\' ? 1u : 0u;
        } else if (c == '[' || c == '{') {
            if (++depth > most_depth) return "it is nested too deeply";
        } else if (c == ']' || c == '}') {
            --depth;
        } else if (c >= '0' && c <= '9') {
            const std::string_view rest = std::string_view(text).substr(i);
            const std::string_view number = rest.substr(0, rest.find_first_not_of("0123456789.eE+-"));
            const Range range = range_of(number);
            if (range == Range::Refused) return "a number is too large or too long";
            if (range == Range::Tiny) text.replace(i, number.size(), number.size(), ' ')[i] = '0';
            i += number.size() - 1;
        }
    }
    return nullptr;
}

}  // namespace

bool Json::absent() const { return node(value_).IsNull(); }
bool Json::is_list() const { return node(value_).IsArray(); }
bool Json::is_object() const { return node(value_).IsObject(); }
std::string Json::dump() const { return written(node(value_)); }

std::optional<bool> Json::flag() const {
    return node(value_).IsBool() ? std::optional(node(value_).GetBool()) : std::nullopt;
}

std::optional<double> Json::number() const {
    return node(value_).IsNumber() ? std::optional(node(value_).GetDouble()) : std::nullopt;
}

std::optional<std::string_view> Json::text() const {
    return node(value_).IsString() ? std::optional(view(node(value_))) : std::nullopt;
}

std::optional<std::vector<double>> Json::numbers() const {
    if (!is_list()) return std::nullopt;
    std::vector<double> found;
    found.reserve(node(value_).Size());
    for (const rapid::Value& item : node(value_).GetArray()) {
        if (!item.IsNumber()) return std::nullopt;
        found.push_back(item.GetDouble());
    }
    return found;
}

std::vector<std::string> Json::texts() const {
    std::vector<std::string> found;
    for (const Json item : items()) {
        if (item.text()) found.push_back(item.text_or_empty());
    }
    return found;
}

Json Json::operator[](std::string_view key) const {
    if (!is_object()) return {};
    for (auto member = node(value_).MemberBegin(); member != node(value_).MemberEnd(); ++member) {
        if (view(member->name) == key) return Json(&member->value);
    }
    return {};
}

std::vector<Json> Json::items() const {
    std::vector<Json> found;
    if (!is_list()) return found;
    for (const rapid::Value& item : node(value_).GetArray()) found.push_back(Json(&item));
    return found;
}

std::vector<std::pair<std::string_view, Json>> Json::members() const {
    std::vector<std::pair<std::string_view, Json>> found;
    if (!is_object()) return found;
    for (auto member = node(value_).MemberBegin(); member != node(value_).MemberEnd(); ++member) {
        found.emplace_back(view(member->name), Json(&member->value));
    }
    return found;
}

struct Document::Tree {
    rapid::Document document;
};

Document::Document(std::string_view text) : tree_(std::make_unique<Tree>()) {
    std::string sanitized(text);
    if (const char* fault = sanitize(sanitized)) {
        error_ = fault;
        return;
    }
    constexpr unsigned flags =
        rapid::kParseIterativeFlag | rapid::kParseFullPrecisionFlag | rapid::kParseValidateEncodingFlag;
    rapid::Document& document = tree_->document;
    if (document.Parse<flags>(sanitized.data(), sanitized.size()).HasParseError()) {
        error_ = "at byte " + std::to_string(document.GetErrorOffset()) + ": " +
                 rapid::GetParseError_En(document.GetParseError());
    }
}

Document::~Document() = default;

Json Document::root() const {
    return error_.empty() ? Json(static_cast<const rapid::Value*>(&tree_->document)) : Json();
}

std::string json_text(std::string_view text) {
    return written(rapid::Value(text.empty() ? "" : text.data(), static_cast<rapid::SizeType>(text.size())));
}

std::string json_number(double number) {
    return std::isnan(number) ? "null" : written(rapid::Value(std::clamp(number, -1e300, 1e300)));
}

std::string json_list(const std::vector<std::string>& json_items) {
    std::string body;
    for (const std::string& item : json_items) body.append(body.empty() ? "" : ",").append(item);
    return "[" + body + "]";
}

Fields& Fields::json(std::string_view key, std::string_view json_value) {
    body_.append(body_.empty() ? "" : ",").append(json_text(key)).append(":").append(json_value);
    return *this;
}

Fields& Fields::texts(std::string_view key, const std::vector<std::string>& values) {
    std::vector<std::string> items;
    for (const std::string& value : values) items.push_back(json_text(value));
    return json(key, json_list(items));
}

}  // namespace tickmind
