#include "TickmindStats.h"

FTickmindStats::FTickmindStats(const tickmind::Stats &Given)
    : Time(Given.time_s), Decisions(Given.decisions()), BadStates(Given.bad_states), LiveRows(Given.live_rows),
      BakedRows(Given.baked_rows), HoldsDropped(Given.holds_dropped) {
    for (std::size_t Index = static_cast<std::size_t>(ETickmindSource::Fallback); Index < Given.sources.size();
         ++Index) {
        Sources.Add(static_cast<ETickmindSource>(Index), Given.sources[Index]);
    }
    Tickets.Add(TEXT("open"), Given.tickets.open);
    Tickets.Add(TEXT("taken"), Given.tickets.taken);
    Tickets.Add(TEXT("stale"), Given.tickets.stale);
    Tickets.Add(TEXT("cancelled"), Given.tickets.cancelled);
    Tickets.Add(TEXT("failed"), Given.tickets.failed);
}
