#include "search/lore.h"

#include <fstream>
#include <set>
#include <sstream>

#include "errors.h"
#include "text/text.h"

namespace tickmind {
namespace {

namespace fs = std::filesystem;

constexpr size_t max_documents = 200'000;
constexpr uint64_t max_lore_bytes = 20'000'000;
constexpr const char *suffixes[] = {".md", ".markdown", ".txt"};

fs::path entry_named(const std::string &name, const fs::path &folder) {
    std::error_code missing;
    for (const fs::directory_entry &entry : fs::directory_iterator(folder, missing)) {
        if (entry.path().filename().u8string() == name) {
            return entry.path();
        }
    }
    throw Error("there is no lore " + shown(name) + " in " + folder.u8string() + "; give it to package with --lore",
                Status::not_found);
}

std::vector<Document> documents_at(const fs::path &path) {
    if (!fs::is_directory(path)) {
        return {{path.filename().u8string(), "", path}};
    }
    std::vector<Document> documents;
    for (const fs::path &file : std::set<fs::path>(fs::recursive_directory_iterator(path), {})) {
        if (is_among(lowered(valid_utf8(file.extension().u8string())), suffixes) && fs::is_regular_file(file)) {
            documents.push_back({valid_utf8(file.lexically_relative(path).generic_u8string()), "", file});
        }
    }
    return documents;
}

} // namespace

Lore::Lore(const Json &texts, const Json &file_names, const fs::path &folder)
    : key(digest(dumped({texts, file_names}))) {
    uint64_t size_bytes = 0;
    for (const Json &text : checks::items(texts, "lore", max_documents)) {
        documents.push_back({"lore[" + std::to_string(documents.size()) + "]", checks::any_text(text, "lore"), {}});
        size_bytes += documents.back().text.size();
    }
    for (const std::string &name : checks::texts(file_names, "lore_files", max_documents)) {
        for (Document &document : documents_at(entry_named(name, folder))) {
            size_bytes += fs::file_size(document.path);
            documents.push_back(std::move(document));
        }
        if (size_bytes > max_lore_bytes || documents.size() > max_documents) {
            throw Error("the lore is over the limit of 20 MB in 200,000 files", Status::too_large);
        }
    }
}

std::string text_of(const Document &document) {
    if (document.path.empty()) {
        return document.text;
    }
    std::ifstream file(document.path, std::ios::binary);
    std::ostringstream bytes;
    bytes << file.rdbuf();
    if (!file || valid_utf8(bytes.str()) != bytes.str()) {
        throw Error("the lore " + document.path.u8string() + " cannot be read as UTF-8; package it again");
    }
    return replaced(bytes.str(), "\uFEFF", "");
}

} // namespace tickmind
