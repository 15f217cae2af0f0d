// SQLite, with its errors as exceptions.
#pragma once

#include <memory>
#include <sqlite3.h>
#include <string>
#include <vector>

#include "checks.h"

namespace tickmind {

class Database {
public:
    using Row = std::vector<Json>;

    explicit Database(const std::string &path);

    // One statement. Its values, and those of the rows, are texts and numbers.
    std::vector<Row> run(const std::string &sql, const Row &values = {});

private:
    void check(int outcome) const;

    std::unique_ptr<sqlite3, int (*)(sqlite3 *)> connection_;
};

} // namespace tickmind
