// Checks on what a client sends. Each returns the value in its plain form, or throws an `Error` that names the fault.
#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "json.h"

namespace tickmind {

using Texts = std::vector<std::string>;

namespace checks {

constexpr double infinity = std::numeric_limits<double>::infinity();

std::string any_text(const Json &value, const std::string &field);
// One that is not blank.
std::string text(const Json &value, const std::string &field);
Texts texts(const Json &value, const std::string &field, size_t most);
double number(const Json &value, const std::string &field, double least = -infinity, double most = infinity);
int64_t count(const Json &value, const std::string &field, int64_t least, int64_t most);
bool flag(const Json &value, const std::string &field);
const Json &items(const Json &value, const std::string &field, size_t most);
const Json &table(const Json &value, const std::string &field, size_t least, size_t most);
void room(size_t taken, size_t most, const std::string &things);

} // namespace checks

// An object whose keys are known. Their letter case does not count, and null is the same as no value.
class Fields {
public:
    Fields(const Json &object, std::string place);
    Fields(const Json &object, std::string place, const Texts &known);

    void allow_only(const Texts &known) const;
    bool has(const std::string &key) const { return object_.contains(key); }
    // Throws if it is missing.
    const Json &operator[](const std::string &key) const;
    Json get(const std::string &key, const Json &otherwise) const;

private:
    Json object_ = Json::object();
    Texts keys_;
    std::string place_;
};

} // namespace tickmind
