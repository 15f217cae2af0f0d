extends RefCounted
## Picks the candidate for which one action is likeliest.

const Decision := preload("decision.gd")


## The candidate's key, or null if there are none.
static func best(
	decision: Decision, state: Dictionary, candidates: Dictionary, prefer: StringName, allowed: Variant
) -> Variant:
	var best_key: Variant = null
	var best_rank := []
	for key: Variant in candidates:
		var own: Variant = candidates[key]
		var rank := _rank(decision, state.merged(own, true) if own is Dictionary else {}, prefer, allowed)
		if best_rank.is_empty() or rank < best_rank:
			best_key = key
			best_rank = rank
	return best_key


## The lowest is the best. Rules and wide bins make many ties, so the state's own numbers come after the probability.
static func _rank(decision: Decision, state: Dictionary, prefer: StringName, allowed: Variant) -> Array:
	var request := decision.check(state, allowed)
	var answer := decision.answer_to(request, decision.report)
	decision.counts.add(answer.source)
	if request.is_bad():
		return [1.0]
	var sizes := [-_leaning(answer, prefer)]
	var parts := []
	for feature in decision.definition.features:
		var point := feature.point(state)
		if point:
			sizes.append(point[0] * point[0] + point[1] * point[1])
			parts.append_array(point)
	return sizes + parts + [request.cell]


## A fallback is a guess, so it counts for half.
static func _leaning(answer: TickmindAnswer, action: StringName) -> float:
	if answer.probabilities:
		return answer.probabilities.get(action, 0.0)
	return float(answer.action == action) * (0.5 if answer.source == &"fallback" else 1.0)
