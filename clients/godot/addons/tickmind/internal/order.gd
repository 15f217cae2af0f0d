extends RefCounted
## A policy's "order" lists the names whose order counts, since a JSON tool may reorder the keys of an object.

const Json := preload("json.gd")


## Puts the policy's definition in that order, in place. Returns what is wrong, or "".
static func restore(policy: Dictionary) -> String:
	var definition := Json.table(policy, "decision")
	if policy.get("order") == null:
		return _check_unsorted(definition)
	var order := Json.table(policy, "order")
	for part: String in ["features", "actions", "params"]:
		var problem := _reorder(Json.table(definition, part), order.get(part), "the " + part)
		if problem:
			return problem
	var params := Json.table(definition, "params")
	var levels: Variant = order.get("levels")
	if levels is not Dictionary or levels.size() != params.size():
		return '"order" must have levels for just the params %s; got %s' % [params.keys(), levels]
	for key: String in params:
		var table := Json.table(Json.table(params, key), "levels")
		var problem := _reorder(table, levels.get(key), 'the levels of param "%s"' % key)
		if problem:
			return problem
	return ""


# `bake` has always written the prompt before the features, and sorting puts it after them.
static func _check_unsorted(definition: Dictionary) -> String:
	var keys := definition.keys()
	if definition.has("features") and keys.find("features") < keys.find("prompt"):
		return (
			'its keys have been put in another order, and it has no "order" to restore them from; '
			+ "use the file as it was baked, or bake it again"
		)
	return ""


static func _reorder(table: Dictionary, names: Variant, what: String) -> String:
	if names is Array and names.size() == table.size() and table.has_all(names):
		var ordered := {}
		for name: String in names:
			ordered[name] = table[name]
		if ordered.size() == table.size():
			table.clear()
			table.merge(ordered)
			return ""
	return '"order" must list each of %s once: %s; got %s; bake the policy again' % [what, table.keys(), names]
