#include "store/store.h"

#include "errors.h"

namespace tickmind {
namespace {

constexpr int application_id = 0x746D6E73; // "tmns"
constexpr int version = 1;
constexpr int64_t max_rows = 1'000'000;
constexpr size_t max_unwritten = 100'000;

std::string with_folder(const std::filesystem::path &path) {
    std::error_code ignored; // SQLite then says that it cannot open the file
    std::filesystem::create_directories(path.parent_path(), ignored);
    return std::filesystem::absolute(path).u8string();
}

std::vector<double> numbers_in(const Json &list, size_t count, double least, double most) {
    std::vector<double> numbers;
    for (const Json &number : checks::items(list, "a row", count)) {
        numbers.push_back(checks::number(number, "a row", least, most));
    }
    if (numbers.size() != count) {
        throw Error("a row is too short");
    }
    return numbers;
}

} // namespace

Store::Store(const std::filesystem::path &path, std::string model_fingerprint)
    : database_(with_folder(path)), model_(std::move(model_fingerprint)) {
    const auto number = [this](const std::string &sql) { return database_.run(sql).at(0).at(0).get<int64_t>(); };
    if (number("SELECT count(*) FROM sqlite_schema") == 0 && number("PRAGMA application_id") == 0) {
        database_.run("BEGIN IMMEDIATE");
        database_.run("CREATE TABLE IF NOT EXISTS answers (model TEXT, decision TEXT, cell TEXT, answer TEXT, "
                      "UNIQUE (model, decision, cell))");
        database_.run("PRAGMA application_id = " + std::to_string(application_id));
        database_.run("PRAGMA user_version = " + std::to_string(version));
        database_.run("COMMIT");
        database_.run("PRAGMA journal_mode = WAL");
    }
    if (number("PRAGMA application_id") != application_id) {
        throw Error("it is not a store of the native library, which does not share one with Python");
    }
    if (const int64_t found = number("PRAGMA user_version"); found > version) {
        throw Error("it has version " + std::to_string(found) + ", and this tickmind reads 1; upgrade it");
    }
    database_.run("PRAGMA synchronous = NORMAL");
}

std::vector<std::pair<std::string, ModelAnswer>> Store::load(const Decision &decision, size_t most) {
    const std::vector<Database::Row> rows =
        database_.run("SELECT cell, answer FROM answers WHERE model = ? AND decision = ? ORDER BY rowid DESC LIMIT ?",
                      {model_, decision.key, most});
    std::vector<std::pair<std::string, ModelAnswer>> answers;
    for (auto row = rows.rbegin(); row != rows.rend(); ++row) {
        try {
            const Fields fields(parse_json(checks::any_text(row->at(1), "a row")), "a row");
            answers.emplace_back(
                checks::any_text(row->at(0), "a cell"),
                ModelAnswer{numbers_in(fields["probabilities"], decision.actions.size(), 0, 1),
                            numbers_in(fields["params"], decision.params.size(), -checks::infinity, checks::infinity)});
        } catch (const Error &) {
            continue;
        }
    }
    return answers;
}

void Store::put(const Decision &decision, const Cell &cell, const ModelAnswer &answer) {
    if (unwritten_.size() < max_unwritten) {
        const Json fields = {{"probabilities", answer.probabilities}, {"params", answer.params}};
        unwritten_.push_back({model_, decision.key, cell.key(), dumped(fields)});
    }
}

void Store::flush() {
    if (unwritten_.empty()) {
        return;
    }
    database_.run("BEGIN IMMEDIATE");
    try {
        for (const Database::Row &row : unwritten_) {
            database_.run("INSERT OR REPLACE INTO answers VALUES (?, ?, ?, ?)", row);
        }
        database_.run("DELETE FROM answers WHERE rowid <= last_insert_rowid() - ?", {Json(max_rows)});
        database_.run("COMMIT");
    } catch (const Error &) {
        database_.run("ROLLBACK");
        throw;
    }
    unwritten_.clear();
}

} // namespace tickmind
