extends RefCounted
## A table and a student: those that were baked, or those that the server has pushed.

const Definition := preload("definition.gd")
const Json := preload("json.gd")
const Student := preload("student.gd")

const _MAX_ROWS := 1_000_000

var table: Dictionary[int, TickmindAnswer] = {}
var student: Student

var _definition: Definition


func _init(definition: Definition) -> void:
	_definition = definition


## Takes in a policy's `table`, where null removes a row. Returns what is wrong, or "".
func read_rows(policy: Dictionary) -> String:
	if policy.get("table") is not Dictionary:
		return "the table is missing"
	var rows: Dictionary = policy.table
	for key: String in rows:
		var cell := key.to_int() if key.is_valid_int() else Definition.BAD
		if cell < 0 or cell >= _definition.cells:
			return 'a cell must be a number below %d; got "%s"' % [_definition.cells, key]
		if rows[key] == null:
			table.erase(cell)
			continue
		var answer := _answer(Json.table(rows, key))
		if answer == null:
			return "cell %s has an unknown action, or the wrong number of probabilities or params" % key
		if table.size() >= _MAX_ROWS and not table.has(cell):
			return "the table has more than %d rows" % _MAX_ROWS
		table[cell] = answer
	return ""


## Takes in a policy's `student` and `threshold`. Returns what is wrong, or "".
func read_student(policy: Dictionary) -> String:
	student = null
	if policy.get("student") == null:
		return ""
	var loaded := Student.new()
	if not loaded.read(_definition, Json.table(policy, "student"), Json.number(policy, "threshold", 0.0)):
		return "the student's weights do not fit the decision"
	student = loaded
	return ""


func _answer(row: Dictionary) -> TickmindAnswer:
	var action := StringName(Json.text(row, "action"))
	if not _definition.allows(_definition.everything, action):
		return null
	var shares := {}
	if row.get("probabilities") != null:
		if not Json.is_numbers(row.probabilities, _definition.actions.size()):
			return null
		for share: float in row.probabilities:
			shares[_definition.actions[shares.size()]] = share
	var values := Json.list(row, "params")
	if not Json.is_numbers(values, _definition.defaults.size()):
		return null
	var params := {}
	for key: String in _definition.defaults:
		params[key] = values[params.size()]
	return TickmindAnswer.new(action, &"cache", shares, params)
