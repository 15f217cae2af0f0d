#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// Only json_value.cpp sees RapidJSON, which asserts on a wrong type and must not meet Unreal's macros.
namespace tickmind {

/** A view of a value in a `Document`. Any request may be put to any value, even to one that is missing. */
class Json {
public:
    Json() = default;

    /** Missing or null. */
    bool absent() const;
    bool is_list() const;
    bool is_object() const;
    std::optional<bool> flag() const;
    std::optional<double> number() const;
    std::optional<std::string_view> text() const;
    std::string text_or_empty() const { return std::string(text().value_or("")); }
    /** Nothing unless it is a list of only numbers. */
    std::optional<std::vector<double>> numbers() const;
    /** Those of its items that are texts. */
    std::vector<std::string> texts() const;

    Json operator[](std::string_view key) const;
    std::vector<Json> items() const;
    std::vector<std::pair<std::string_view, Json>> members() const;
    std::string dump() const;

private:
    friend class Document;
    explicit Json(const void* value) : value_(value) {}

    const void* value_ = nullptr;
};

class Document {
public:
    explicit Document(std::string_view text);
    ~Document();

    /** Absent if there is an error. */
    Json root() const;
    const std::string& error() const { return error_; }

private:
    struct Tree;
    std::unique_ptr<Tree> tree_;
    std::string error_;
};

/** These give JSON text. JSON has no infinity or NaN, so those become a huge number and null. */
std::string json_text(std::string_view text);
std::string json_number(double number);
std::string json_list(const std::vector<std::string>& json_items);

/** Builds a JSON object. */
class Fields {
public:
    Fields& json(std::string_view key, std::string_view json_value);
    Fields& text(std::string_view key, std::string_view value) { return json(key, json_text(value)); }
    Fields& number(std::string_view key, double value) { return json(key, json_number(value)); }
    Fields& whole(std::string_view key, long long value) { return json(key, std::to_string(value)); }
    Fields& flag(std::string_view key, bool value) { return json(key, value ? "true" : "false"); }
    Fields& texts(std::string_view key, const std::vector<std::string>& values);
    std::string dump() const { return "{" + body_ + "}"; }

private:
    std::string body_;
};

}  // namespace tickmind
