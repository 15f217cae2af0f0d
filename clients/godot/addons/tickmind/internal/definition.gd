extends RefCounted
## A decision's features, actions, params and examples. A mask is a set of its actions, with one bit for each.

const Feature := preload("feature.gd")
const Json := preload("json.gd")

const BAD := Feature.BAD
const _MAX_ACTIONS := 62
const _MAX_CELLS := 1 << 62
const _MAX_TEXT_CHARS := 20_000
const _MASKS_AN_ANSWER := 8

var features: Array[Feature] = []
## The keys of the Text features, which have no part in the cell.
var texts: Array[String] = []
var cells := 1
var actions: Array[StringName] = []
## The mask with all actions.
var everything: int
var defaults := {}
var lows: PackedFloat64Array
var highs: PackedFloat64Array
var examples: Dictionary[int, TickmindAnswer] = {}
## How many rules it has. A policy lists them again, with their bins by number.
var written_rules: int

var _bits := {}
var _fallback: TickmindAnswer


## Returns what is wrong with the table, or "".
func read(table: Dictionary) -> String:
	written_rules = Json.list(table, "rules").size()
	var problem := _read_features(Json.table(table, "features"))
	if not problem:
		problem = _read_params(Json.table(table, "params"))
	if not problem:
		problem = _read_actions(Json.table(table, "actions"), Json.text(table, "fallback"))
	if not problem and not texts:
		problem = _read_examples(Json.list(table, "examples"))
	return problem


## The state's cell, or BAD.
func locate(state: Dictionary) -> int:
	var cell := 0
	for feature in features:
		var offset := feature.offset(state)
		if offset == BAD:
			return BAD
		cell += offset
	return cell


## The state's values for the Text features. It is too short if one is missing, no text or too long.
func texts_of(state: Dictionary) -> PackedStringArray:
	var found := PackedStringArray()
	for key in texts:
		if (state.get(key) is String or state.get(key) is StringName) and state[key].length() <= _MAX_TEXT_CHARS:
			found.append(state[key])
	return found


## Why a state is bad, or "".
func fault(state: Dictionary) -> String:
	for feature in features:
		if not state.has(feature.key):
			return 'the state lacks feature "%s"' % feature.key
		if feature.offset(state) == BAD:
			return 'feature "%s" must be %s; got %s' % [feature.key, feature.expected, state[feature.key]]
	if texts_of(state).size() < texts.size():
		return "each of %s must be a text of at most %d characters" % [texts, _MAX_TEXT_CHARS]
	return ""


## Equal for definitions whose cells, actions and params mean the same.
func shape() -> Array:
	return [features.map(func(feature: Feature) -> Array: return feature.shape()), texts, actions, defaults.keys()]


func describe(cell: int) -> String:
	return "; ".join(features.map(func(feature: Feature) -> String: return feature.describe(cell)))


## The student's inputs for a cell.
func inputs(cell: int) -> PackedFloat32Array:
	var found := PackedFloat32Array()
	for feature in features:
		found.append_array(feature.inputs(cell))
	return found


## For a bad list it is negative: the complement of the mask that the fallback keeps to.
func mask_of(allowed: Variant) -> int:
	var mask := 0
	var known := true
	if allowed is Array or allowed is PackedStringArray:
		for action: Variant in allowed:
			var bit: int = _bits.get(action, 0)
			mask |= bit
			known = known and bit != 0
	if mask == 0:
		return ~everything
	return mask if known else ~mask


func actions_in(mask: int) -> Array[StringName]:
	var found: Array[StringName] = []
	for index in actions.size():
		if mask >> index & 1:
			found.append(actions[index])
	return found


func allows(mask: int, action: StringName) -> bool:
	return mask & _bits.get(action, 0) != 0


func forced(mask: int) -> TickmindAnswer:
	var action := actions_in(mask)[0]
	return TickmindAnswer.new(action, &"forced", {action: 1.0}, defaults)


## An answer that gives all other actions a probability of 0.
func certain(action: StringName, source: StringName, params: Dictionary) -> TickmindAnswer:
	var shares := {}
	for other in actions:
		shares[other] = float(other == action)
	return TickmindAnswer.new(action, source, shares, params)


func fallback(mask: int) -> TickmindAnswer:
	if allows(mask, _fallback.action):
		return _fallback
	return TickmindAnswer.new(actions_in(mask)[0], &"fallback", {}, defaults)


## The answer with only the mask's actions in it, or the fallback if it says nothing about them.
func restrict(answer: TickmindAnswer, mask: int) -> TickmindAnswer:
	if mask == everything:
		return answer
	var restricted: TickmindAnswer = answer._by_mask.get(mask)
	if restricted:
		return restricted
	if not answer.probabilities:
		return answer if allows(mask, answer.action) else fallback(mask)
	var shares := share_out(answer.probabilities, mask)
	if not shares:
		return fallback(mask)
	var action := answer.action if shares.has(answer.action) else likeliest(shares)
	restricted = TickmindAnswer.new(action, answer.source, shares, answer.params)
	restricted.reason = answer.reason
	if answer._by_mask.size() >= _MASKS_AN_ANSWER:
		answer._by_mask.clear()
	answer._by_mask[mask] = restricted
	return restricted


## The mask's probabilities, scaled to sum to 1. Empty if they sum to 0 or to less than [param least].
func share_out(probabilities: Dictionary, mask: int, least := 0.0) -> Dictionary:
	var allowed := actions_in(mask)
	var total := 0.0
	for action in allowed:
		total += probabilities.get(action, 0.0)
	var shares := {}
	if total > 0.0 and total >= least:
		for action in allowed:
			shares[action] = probabilities.get(action, 0.0) / total
	return shares


## The first of any that tie.
static func likeliest(shares: Dictionary) -> StringName:
	return shares.find_key(shares.values().max())


func _read_features(tables: Dictionary) -> String:
	for key: String in tables:
		var table := Json.table(tables, key)
		if Json.text(table, "type") == "text":
			texts.append(key)
			continue
		var feature := Feature.new()
		feature.key = key
		if not feature.read(table):
			return 'feature "%s" is damaged, or of a type that this addon does not know' % key
		@warning_ignore("integer_division")
		if cells > _MAX_CELLS / feature.bins:
			return "the features make more than 2^62 cells"
		cells *= feature.bins
		features.append(feature)
	var stride := cells
	for feature in features:
		stride /= feature.bins
		feature.stride = stride
	return "" if tables else "the decision has no features"


func _read_params(tables: Dictionary) -> String:
	for key: String in tables:
		var table := Json.table(tables, key)
		lows.append(Json.number(table, "low"))
		highs.append(Json.number(table, "high"))
		if not lows[-1] < highs[-1]:
			return 'param "%s" needs a low that is below its high' % key
		defaults[key] = Json.number(table, "default", (lows[-1] + highs[-1]) / 2.0)
	return ""


func _read_actions(table: Dictionary, usual: String) -> String:
	if table.is_empty() or table.size() > _MAX_ACTIONS:
		return "a decision needs 1 to %d actions; got %d" % [_MAX_ACTIONS, table.size()]
	for action: StringName in table:
		_bits[action] = 1 << actions.size()
		actions.append(action)
	everything = (1 << actions.size()) - 1
	_fallback = TickmindAnswer.new(usual, &"fallback", {}, defaults)
	return "" if table.has(usual) else 'the fallback must be one of %s; got "%s"' % [table.keys(), usual]


func _read_examples(tables: Array) -> String:
	for example: Variant in tables:
		if example is not Dictionary or not allows(everything, Json.text(example, "action")):
			return "an example has no known action"
		var cell := locate(Json.table(example, "state"))
		if cell == BAD:
			return "in an example, " + fault(Json.table(example, "state"))
		var params := {}
		for key: String in defaults:
			params[key] = Json.number(Json.table(example, "params"), key, defaults[key])
		examples[cell] = certain(example.action, &"forced", params)
	return ""
