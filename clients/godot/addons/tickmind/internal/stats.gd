extends RefCounted
## Sums the decisions' counts, under the names that Python gives them.

const Counts := preload("counts.gd")
const Decision := preload("decision.gd")


static func of(by_name: Dictionary[StringName, Decision]) -> Dictionary:
	var stats := _summed(by_name.values())
	stats.by_decision = {}
	for name in by_name:
		stats.by_decision[String(name)] = _summed([by_name[name]])
	return stats


static func _summed(decisions: Array) -> Dictionary:
	var counts := Counts.new()
	var stats := {"decisions": 0, "sources": {}, "shares": {}, "bad_states": 0, "holds_dropped": 0}
	stats.cache = {"size": 0, "baked": 0}
	for decision: Decision in decisions:
		for source in decision.counts.sources:
			counts.add(source, decision.counts.sources[source])
			stats.decisions += decision.counts.sources[source]
		stats.bad_states += decision.counts.bad_states
		stats.holds_dropped += decision.holds.dropped
		stats.cache.size += decision.live.table.size()
		stats.cache.baked += decision.baked.table.size()
	for source in counts.sources:
		stats.sources[String(source)] = counts.sources[source]
		stats.shares[String(source)] = counts.sources[source] / maxf(stats.decisions, 1.0)
	return stats
