#include "checks.h"

#include <cmath>

#include "errors.h"
#include "text/text.h"

namespace tickmind {
namespace {

constexpr size_t max_text_chars = 200'000;

[[noreturn]] void refuse(const Json &value, const std::string &field, const std::string &expected) {
    throw Error(field + " must be " + expected + "; got " + shown(value));
}

} // namespace

std::string checks::any_text(const Json &value, const std::string &field) {
    if (!value.is_string()) {
        refuse(value, field, "a text");
    }
    return value;
}

std::string checks::text(const Json &value, const std::string &field) {
    if (!value.is_string() || stripped(value.get_ref<const std::string &>()).empty()) {
        refuse(value, field, "a text that is not empty");
    }
    if (char_count(value.get_ref<const std::string &>()) > max_text_chars) {
        throw Error(field + " is too long: the limit is " + std::to_string(max_text_chars) + " characters");
    }
    return value;
}

Texts checks::texts(const Json &value, const std::string &field, size_t most) {
    Texts found;
    for (const Json &item : items(value, field, most)) {
        found.push_back(text(item, "each of the " + field));
    }
    return found;
}

double checks::number(const Json &value, const std::string &field, double least, double most) {
    if (!value.is_number() || !std::isfinite(value.get<double>())) {
        refuse(value, field, "a finite number");
    }
    const double found = value;
    if (found < least || found > most) {
        const std::string low = number_in_digits(least);
        refuse(value, field, most == infinity ? "at least " + low : "from " + low + " to " + number_in_digits(most));
    }
    return found;
}

int64_t checks::count(const Json &value, const std::string &field, int64_t least, int64_t most) {
    if (!value.is_number_integer() || value.get<double>() < static_cast<double>(least) ||
        value.get<double>() > static_cast<double>(most)) {
        refuse(value, field, "a whole number from " + std::to_string(least) + " to " + std::to_string(most));
    }
    return value;
}

bool checks::flag(const Json &value, const std::string &field) {
    if (!value.is_boolean()) {
        refuse(value, field, "true or false");
    }
    return value;
}

const Json &checks::items(const Json &value, const std::string &field, size_t most) {
    if (!value.is_array()) {
        refuse(value, field, "a list");
    }
    if (value.size() > most) {
        throw Error(field + " has more than " + std::to_string(most) + " entries, which is the limit");
    }
    return value;
}

const Json &checks::table(const Json &value, const std::string &field, size_t least, size_t most) {
    if (!value.is_object()) {
        refuse(value, field, "a mapping by name");
    }
    if (value.size() < least || value.size() > most) {
        throw Error(field + " must have " + std::to_string(least) + " to " + std::to_string(most) + " entries; got " +
                    std::to_string(value.size()));
    }
    for (const auto &entry : value.items()) {
        text(entry.key(), "a name in " + field);
    }
    return value;
}

void checks::room(size_t taken, size_t most, const std::string &things) {
    if (taken >= most) {
        throw Error("there are " + std::to_string(most) + " " + things + " already, which is the limit",
                    Status::too_many);
    }
}

Fields::Fields(const Json &object, std::string place) : place_(std::move(place)) {
    if (!object.is_object()) {
        refuse(object, place_, "a table");
    }
    for (const auto &entry : object.items()) {
        const std::string key = lowered(entry.key());
        if (has(key)) {
            throw Error(place_ + " has one key twice, in different letter case");
        }
        keys_.push_back(key);
        if (!entry.value().is_null()) {
            object_[key] = entry.value();
        }
    }
}

Fields::Fields(const Json &object, std::string place, const Texts &known) : Fields(object, std::move(place)) {
    allow_only(known);
}

void Fields::allow_only(const Texts &known) const {
    for (const std::string &key : keys_) {
        if (!is_among(key, known)) {
            throw Error(place_ + " has the unknown key " + shown(key) + "; expected " + joined(known, ", "));
        }
    }
}

const Json &Fields::operator[](const std::string &key) const {
    if (!has(key)) {
        throw Error(place_ + " lacks \"" + key + "\"");
    }
    return object_[key];
}

Json Fields::get(const std::string &key, const Json &otherwise) const {
    return has(key) ? object_[key] : otherwise;
}

} // namespace tickmind
