#include "store/database.h"

#include "errors.h"

namespace tickmind {
namespace {

constexpr int busy_timeout_ms = 100;

Json value_in(sqlite3_stmt *statement, int column) {
    switch (sqlite3_column_type(statement, column)) {
    case SQLITE_INTEGER:
        return static_cast<int64_t>(sqlite3_column_int64(statement, column));
    case SQLITE_FLOAT:
        return sqlite3_column_double(statement, column);
    case SQLITE_TEXT:
        return reinterpret_cast<const char *>(sqlite3_column_text(statement, column));
    default:
        return nullptr;
    }
}

} // namespace

Database::Database(const std::string &path) : connection_(nullptr, sqlite3_close) {
    sqlite3 *opened = nullptr;
    const int outcome = sqlite3_open(path.c_str(), &opened);
    connection_.reset(opened);
    check(outcome);
    sqlite3_busy_timeout(opened, busy_timeout_ms);
}

std::vector<Database::Row> Database::run(const std::string &sql, const Row &values) {
    sqlite3_stmt *statement = nullptr;
    check(sqlite3_prepare_v2(connection_.get(), sql.c_str(), -1, &statement, nullptr));
    const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt *)> owner(statement, sqlite3_finalize);
    int place = 0;
    for (const Json &value : values) {
        const std::string *text = value.get_ptr<const std::string *>();
        check(text != nullptr ? sqlite3_bind_text(statement, ++place, text->c_str(), -1, SQLITE_STATIC)
                              : sqlite3_bind_int64(statement, ++place, value.get<int64_t>()));
    }
    std::vector<Row> rows;
    int outcome = sqlite3_step(statement);
    for (; outcome == SQLITE_ROW; outcome = sqlite3_step(statement)) {
        Row &row = rows.emplace_back();
        for (int column = 0; column < sqlite3_column_count(statement); ++column) {
            row.push_back(value_in(statement, column));
        }
    }
    check(outcome);
    return rows;
}

void Database::check(int outcome) const {
    if (outcome != SQLITE_OK && outcome != SQLITE_DONE) {
        throw Error(sqlite3_errmsg(connection_.get()), Status::failed);
    }
}

} // namespace tickmind
