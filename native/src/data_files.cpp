#include "data_files.h"

#include <map>
#include <mutex>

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
    struct Cache {
        std::mutex lock;
        std::map<std::string, const Pattern *> by_path;
    };
    static Cache &cache = *new Cache;
    const std::lock_guard guard(cache.lock);
    const Pattern *&known = cache.by_path[path];
    if (known == nullptr) {
        const auto part_of = [](const Match &name) -> std::string {
            return marks("parts/" + std::string(name.groups[1]));
        };
        known = &compiled(compiled(R"(<<(\w+)>>)").replace(marks(path).get_ref<const std::string &>(), part_of));
    }
    return *known;
}

double tuned(const std::string &path) {
    return thresholds(path);
}

size_t tuned_count(const std::string &path) {
    return thresholds(path);
}

} // namespace tickmind
