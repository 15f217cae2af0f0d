// The lore that a client gives or names, as documents.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "checks.h"

namespace tickmind {

struct Document {
    std::string name;
    std::string text;
    std::filesystem::path path; // of one that is still to be read
};

struct Lore {
    // A client may name only what is in `folder`, so it can have no other file read out to it.
    Lore(const Json &texts, const Json &file_names, const std::filesystem::path &folder);

    std::vector<Document> documents;
    std::string key; // equal for equal lore
};

std::string text_of(const Document &document);

} // namespace tickmind
