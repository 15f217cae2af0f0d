extends RefCounted
## A decision's rules. Written ones come before the examples, and those read from the prompt after them.

const Definition := preload("definition.gd")
const Feature := preload("feature.gd")
const Json := preload("json.gd")

const _MAX_OF_A_KIND := 256
const _MAX_REMEMBERED := 2048

var _definition: Definition
var _written: Array[Rule] = []
var _read: Array[Rule] = []
# An agent stays in its cell for many frames, and GDScript is slow at going through the rules.
var _remembered: Dictionary[int, Ruling] = {}


func _init(definition: Definition) -> void:
	_definition = definition


## Takes in a policy's `rules`. Returns what is wrong, or "".
func read(tables: Variant) -> String:
	if tables != null and tables is not Array:
		return '"rules" must be a list'
	for table: Variant in tables if tables else []:
		var problem := _add(table) if table is Dictionary else "it must be an object"
		if problem:
			return "rule %d: %s" % [_written.size() + _read.size() + 1, problem]
	if _written.size() != _definition.written_rules:
		return '"rules" must have the decision\'s %d written rules; got %d' % [_definition.written_rules, _written.size()]
	return ""


func is_empty() -> bool:
	return _written.is_empty() and _read.is_empty()


func apply(cell: int, mask: int) -> Ruling:
	var ruling: Ruling = _remembered.get(cell)
	if ruling and ruling.given == mask:
		return ruling
	ruling = Ruling.new()
	ruling.given = mask
	ruling.mask = mask
	_apply(_written, cell, ruling)
	var example: TickmindAnswer = _definition.examples.get(cell)
	if not ruling.answer and not (example and _definition.allows(ruling.mask, example.action)):
		_apply(_read, cell, ruling)
	if _remembered.size() >= _MAX_REMEMBERED:
		_remembered.clear()
	_remembered[cell] = ruling
	return ruling


func _apply(rules: Array[Rule], cell: int, ruling: Ruling) -> void:
	for rule in rules:
		if rule.never and ruling.mask != rule.bit and rule.holds(cell):  # the last action is never taken away
			ruling.mask &= ~rule.bit
	for rule in rules:
		if not rule.never and ruling.mask & rule.bit and rule.holds(cell):
			ruling.answer = _definition.restrict(rule.answer, ruling.mask)
			ruling.number = rules.find(rule) + 1 + (_written.size() if is_same(rules, _read) else 0)
			return


func _add(table: Dictionary) -> String:
	var action := StringName(Json.text(table, "action"))
	if not _definition.allows(_definition.everything, action):
		return "its action must be one of %s; got %s" % [", ".join(_definition.actions), table.get("action")]
	var is_read: bool = table.get("sentence") != null
	if table.get("never", false) is not bool or (is_read and table.sentence is not String):
		return '"never" must be true or false, and "sentence" a text'
	var rules := _read if is_read else _written
	if rules.size() >= _MAX_OF_A_KIND:
		return "there may be at most %d written rules, and as many that were read" % _MAX_OF_A_KIND
	var rule := Rule.new()
	rule.bit = _definition.mask_of([action])
	rule.never = table.get("never", false)
	rule.answer = _definition.certain(action, &"rule", _definition.defaults)
	rule.answer.reason = Json.text(table, "sentence")
	var problem := _read_condition(table, "when", rule.when_tests)
	if not problem:
		problem = _read_condition(table, "unless", rule.unless_tests)
	if not problem:
		rules.append(rule)
	return problem


func _read_condition(rule: Dictionary, part: String, tests: Array[Test]) -> String:
	if rule.get(part, {}) is not Dictionary:
		return '"%s" must be an object' % part
	for key: String in Json.table(rule, part):
		var place := _definition.features.find_custom(func(feature: Feature) -> bool: return feature.key == key)
		if place < 0:
			return 'there is no feature "%s" that a rule can test' % key
		var test := Test.new(_definition.features[place])
		if not test.read(Json.list(rule[part], key)):
			return 'feature "%s" needs one or more bins below %d; got %s' % [key, test.bins, rule[part][key]]
		tests.append(test)
	return ""


## What the rules say of one call.
class Ruling:
	var given: int
	## What is left of the given actions.
	var mask: int
	## Null if no rule answers.
	var answer: TickmindAnswer
	## That rule's place in the list, from 1.
	var number := 0


class Rule:
	## Its action, as a mask.
	var bit: int
	var never: bool
	var answer: TickmindAnswer
	var when_tests: Array[Test] = []
	var unless_tests: Array[Test] = []

	func holds(cell: int) -> bool:
		return _all_pass(when_tests, cell) and (unless_tests.is_empty() or not _all_pass(unless_tests, cell))

	static func _all_pass(tests: Array[Test], cell: int) -> bool:
		for test in tests:
			if not test.passes(cell):
				return false
		return true


## Whether one feature is in certain bins.
class Test:
	var bins: int

	var _stride: int
	var _bits := PackedByteArray()

	func _init(feature: Feature) -> void:
		bins = feature.bins
		_stride = feature.stride
		_bits.resize((bins >> 3) + 1)

	## Returns whether the list has bins, and nothing else.
	func read(listed: Array) -> bool:
		if listed.is_empty() or not Json.is_numbers(listed, listed.size(), bins):
			return false
		for bin: float in listed:
			if bin < 0.0 or bin != floorf(bin):
				return false
			_bits[int(bin) >> 3] |= 1 << (int(bin) & 7)
		return true

	func passes(cell: int) -> bool:
		@warning_ignore("integer_division")
		var bin := cell / _stride % bins
		return _bits[bin >> 3] >> (bin & 7) & 1 != 0
