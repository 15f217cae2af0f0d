#include "report.h"

namespace tickmind {
namespace {

constexpr int recent_bits = 12;
constexpr std::size_t recent_count = std::size_t{1} << recent_bits;
constexpr std::size_t probe_count = 8;
constexpr std::size_t most_misses = 1024;
constexpr double miss_again_after_s = 1;
constexpr double report_every_s = 0.25;

}  // namespace

Report::Report() : recent_(recent_count) { misses_.reserve(most_misses); }

void Report::add(const Request& request, bool miss, double now_s) {
    const std::uint64_t place = calls_ < sample_.size() ? calls_ : rng_() % (calls_ + 1);
    if (place < sample_.size()) sample_[static_cast<std::size_t>(place)] = request;
    ++calls_;
    if (miss) add_miss(request.cell, now_s);
}

// A hash set of fixed size, whose entries lapse. std::unordered_map would allocate inside `decide`.
void Report::add_miss(Cell cell, double now_s) {
    const auto home = static_cast<std::size_t>(cell * 0x9E3779B97F4A7C15u >> (64 - recent_bits));
    Recent* vacant = nullptr;
    for (std::size_t probe = 0; probe < probe_count; ++probe) {
        Recent& recent = recent_[(home + probe) % recent_count];
        if (recent.until_s > now_s && recent.cell == cell) return;
        if (recent.until_s <= now_s && !vacant) vacant = &recent;
    }
    if (!vacant || misses_.size() == most_misses) return;  // no loss: it is sent when it comes up again
    *vacant = {cell, now_s + miss_again_after_s};
    misses_.push_back(cell);
}

std::optional<Fields> Report::take(const Decision& decision, double now_s) {
    if (calls_ == 0 || (misses_.empty() && now_s < due_s_)) return std::nullopt;
    Texts misses, sample;
    for (const Cell cell : misses_) misses.push_back(std::to_string(cell));
    for (std::size_t i = 0; i < sample_.size() && i < calls_; ++i) {
        Fields call;
        call.text("cell", std::to_string(sample_[i].cell));
        if (sample_[i].mask != decision.all()) call.texts("allowed", decision.actions(sample_[i].mask));
        sample.push_back(call.dump());
    }
    Fields fields;
    fields.texts("misses", misses).whole("calls", static_cast<long long>(calls_)).json("sample", json_list(sample));
    misses_.clear();
    calls_ = 0;
    due_s_ = now_s + report_every_s;
    return fields;
}

void Report::reset() {
    std::fill(recent_.begin(), recent_.end(), Recent());
    misses_.clear();
    calls_ = 0;
}

}  // namespace tickmind
