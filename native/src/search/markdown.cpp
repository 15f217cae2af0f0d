#include "search/markdown.h"

#include <map>

#include "checks.h"
#include "data_files.h"
#include "text/text.h"

namespace tickmind {
namespace {

constexpr size_t heading_chars = 80;
constexpr size_t column_chars = 40;
constexpr size_t short_item_chars = 80;
constexpr size_t level_of_bold_line = 7;

// A comment may hold what the designer keeps from the player.
std::string without_comments(std::string_view text) {
    std::string kept;
    for (size_t start = text.find("<!--"); start != std::string_view::npos; start = text.find("<!--")) {
        kept += text.substr(0, start);
        text.remove_prefix(start + 4);
        const size_t end = text.substr(0, text.find("<!--")).find("-->");
        text.remove_prefix(end == std::string_view::npos ? 0 : end + 3);
    }
    return kept.append(text);
}

std::string_view trimmed(std::string_view text, std::string_view at_start, std::string_view at_end) {
    text.remove_prefix(std::min(text.find_first_not_of(at_start), text.size()));
    return text.substr(0, text.find_last_not_of(at_end) + 1);
}

class Reader {
public:
    // The title of a document that has only one says nothing of a part.
    explicit Reader(bool has_one_title) : has_one_title_(has_one_title) {}

    void read(std::string_view raw, std::string_view following) {
        const std::string_view line = trimmed(stripped(raw), "> ", "");
        const std::optional<Match> item = list_mark_.match(line);
        const size_t level = level_of(line, stripped(following));
        const bool is_row = starts_with(line, "|");
        leads_list_ = !paragraph_.empty() && (ends_with(paragraph_, ":") || leads_list_);
        const bool is_indented = left_stripped(raw).size() < raw.size();
        const bool is_part = item && (is_indented || (leads_list_ && char_count(line) < short_item_chars));
        const bool is_gap = line.empty() && leads_list_ && list_mark_.match(following);
        const bool is_text = !line.empty() && !rule_.matches_whole(line);
        if (!paragraph_.empty() && !is_part && !is_gap && (level > 0 || item || is_row || !is_text)) {
            add_block(plain(std::exchange(paragraph_, "")));
        }
        if (is_row) {
            read_row(line);
            return;
        }
        columns_.clear();
        if (level > 0) {
            headings_.erase(headings_.lower_bound(level), headings_.end());
            headings_[level] = first_chars(trimmed(plain(trimmed(line, "#", "#")), "", ":"), heading_chars);
        } else if (is_text) {
            paragraph_ += item && ends_with_letter_or_digit(paragraph_) ? "; " : " ";
            paragraph_ += line.substr(item ? item->end : 0);
        }
    }

    std::vector<Block> blocks;

private:
    // Of a heading, or 0.
    size_t level_of(std::string_view line, std::string_view following) const {
        if (const std::optional<Match> found = heading_.match(line)) {
            return found->groups[1].size();
        }
        if (!paragraph_.empty() || line.empty() || char_count(line) > heading_chars || rule_.matches_whole(line)) {
            return 0;
        }
        if (rule_.matches_whole(following) && following.find_first_of("=-") == 0) {
            return following[0] == '=' ? 1 : 2;
        }
        return pattern("markdown/bold_line").matches_whole(line) ? level_of_bold_line : 0;
    }

    void read_row(std::string_view line) {
        Texts cells = split(trimmed(line, "|", "|"), '|');
        for (std::string &cell : cells) {
            cell = plain(cell);
        }
        if (columns_.empty()) {
            columns_ = cells;
        } else if (!pattern("markdown/table_rule").matches_whole(line)) {
            Texts named;
            for (size_t place = 0; place < std::min(cells.size(), columns_.size()); ++place) {
                if (!cells[place].empty()) {
                    named.push_back(std::string(first_chars(columns_[place], column_chars)) + ": " + cells[place]);
                }
            }
            add_block(joined(named, "; "));
        }
    }

    void add_block(const std::string &text) {
        Texts nearest;
        for (auto each = headings_.rbegin(); each != headings_.rend() && nearest.size() < 2; ++each) {
            if (each->first > 1 || !has_one_title_ || headings_.size() == 1) {
                nearest.insert(nearest.begin(), each->second);
            }
        }
        blocks.push_back({joined(nearest, ", "), text});
    }

    std::string plain(std::string_view text) const {
        const auto words_of = [](const Match &link) { return std::string(link.groups[1]).append(link.groups[2]); };
        return on_one_line(marks_.substitute(link_.replace(text, words_of), ""));
    }

    const Pattern &list_mark_ = pattern("markdown/list_mark");
    const Pattern &rule_ = pattern("markdown/rule");
    const Pattern &heading_ = pattern("markdown/heading");
    const Pattern &link_ = pattern("markdown/link");
    const Pattern &marks_ = pattern("markdown/marks");
    bool has_one_title_;
    std::map<size_t, std::string> headings_; // by level
    std::string paragraph_;
    Texts columns_;
    bool leads_list_ = false;
};

} // namespace

std::vector<Block> blocks_of_markdown(std::string_view text) {
    const std::string document = without_comments(replaced(replaced(text, "\r\n", "\n"), "\r", "\n"));
    const std::string body = pattern("markdown/front_matter").substitute(document, "");
    const Texts lines = split(body + "\n\n", '\n');
    Reader reader(pattern("markdown/title").find_all(document).size() == 1);
    for (size_t place = 0; place + 1 < lines.size(); ++place) {
        reader.read(lines[place], lines[place + 1]);
    }
    return std::move(reader.blocks);
}

} // namespace tickmind
