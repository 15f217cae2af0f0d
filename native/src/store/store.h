// The model's answers, kept between launches. docs/reference.md describes the format.
#pragma once

#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "decision/decision.h"
#include "store/database.h"

namespace tickmind {

class Store {
public:
    // Throws for a file that is not such a store, and leaves it as it is.
    Store(const std::filesystem::path &path, std::string model_fingerprint);

    // By their cells' keys, the oldest first. A row that makes no sense is passed over, and so asked again.
    std::vector<std::pair<std::string, ModelAnswer>> load(const Decision &decision, size_t most);
    void put(const Decision &decision, const Cell &cell, const ModelAnswer &answer);
    // Throws if the file cannot be written. The answers then stay for the next time.
    void flush();

private:
    Database database_;
    std::string model_;
    std::vector<Database::Row> unwritten_;
};

} // namespace tickmind
