#include "data_files.h"

#include "embedded.h"

namespace tickmind {
namespace {

// It is never freed, since a game may exit while a host's threads still read it.
const Json &parsed(std::string_view source) {
    return *new Json(parse_toml(source));
}

const Json &entry(const Json &file, const std::string &path) {
    return file.at(Json::json_pointer("/" + path));
}

} // namespace

const Json &wording(const std::string &path) {
    static const Json &file = parsed(embedded::wording);
    return entry(file, path);
}

const Json &marks(const std::string &path) {
    static const Json &file = parsed(embedded::patterns);
    return entry(file, path);
}

const Json &thresholds(const std::string &path) {
    static const Json &file = parsed(embedded::thresholds);
    return entry(file, path);
}

std::string words(const std::string &path, Placeholders values) {
    static const Pattern &placeholder = compiled(R"(\{(\w+)\})");
    return placeholder.replace(wording(path).get_ref<const std::string &>(), [&](const Match &match) {
        for (const auto &[name, value] : values) {
            if (name == match.groups[1]) {
                return std::string(value);
            }
        }
        throw std::logic_error(path + " needs a value for " + std::string(match.groups[0]));
    });
}

const Pattern &pattern(const std::string &path) {
    static const Pattern &part = compiled(R"(<<(\w+)>>)");
    return compiled(part.replace(marks(path).get_ref<const std::string &>(), [](const Match &match) {
        return marks("parts/" + std::string(match.groups[1])).get<std::string>();
    }));
}

double tuned(const std::string &path) {
    return thresholds(path);
}

size_t tuned_count(const std::string &path) {
    return thresholds(path);
}

} // namespace tickmind
