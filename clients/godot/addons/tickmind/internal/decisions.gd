extends RefCounted
## The game's decisions by name: loads them, and keeps them in step with the server.

signal policy_received(name: StringName)

const Decision := preload("decision.gd")
const Definition := preload("definition.gd")
const Events := preload("events.gd")
const Json := preload("json.gd")
const Layer := preload("layer.gd")
const Link := preload("link.gd")
const Order := preload("order.gd")
const Report := preload("report.gd")

const _FORMAT := "tickmind-policy"
const _VERSIONS: Array[float] = [1.0, 2.0]
const _MAX_FILE_BYTES := 256_000_000
const _USUAL_PREPARED_CELLS := 2000
const _MAX_PREPARED_CELLS := 1_000_000

var by_name: Dictionary[StringName, Decision] = {}

var _link: Link
var _events: Events
# The `define` or `follow` that each new connection is sent.
var _subscriptions: Dictionary[StringName, Dictionary] = {}
var _prepared_cells: Dictionary[StringName, int] = {}


func _init(link: Link, events: Events) -> void:
	_link = link
	_events = events
	link.opened.connect(_on_opened)
	link.closed.connect(_on_closed)


## Returns what is wrong, or "".
func load_file(path: String) -> String:
	var file := FileAccess.open(path, FileAccess.READ)
	if file == null:
		return "cannot be read: " + error_string(FileAccess.get_open_error())
	if file.get_length() > _MAX_FILE_BYTES:
		return "the file is over the limit of 256 MB"
	var json := JSON.new()
	if json.parse(file.get_as_text()) != OK:
		return "the file is damaged: " + json.get_error_message()
	return load_policy(json.data)


## Returns what is wrong, or "". A bad policy changes nothing.
func load_policy(policy: Variant) -> String:
	if policy is not Dictionary or Json.text(policy, "format") != _FORMAT:
		return "the file is not a policy; `tickmind bake` makes one"
	if Json.number(policy, "version") not in _VERSIONS:
		return "the file has version %s, and this addon reads 1 and 2; upgrade it" % [policy.get("version")]
	var table := Json.table(policy, "decision")
	var name := Json.text(table, "name")
	var definition := Definition.new()
	var problem := _read_definition(policy, definition) if name else "the file names no decision"
	if problem:
		return problem
	var decision := Decision.new(name, definition, _events)
	problem = decision.read_rules(policy.get("rules"))
	if not problem:
		problem = decision.baked.read_rows(policy)
	if not problem:
		problem = decision.baked.read_student(policy)
	if not problem:
		_put(decision)
		_subscribe(name, {"type": "define", "definition": Json.with_integers(table)})
	return problem


func follow(name: StringName) -> void:
	if not _subscriptions.has(name):
		_subscribe(name, {"type": "follow", "decision": name})


func define(name: StringName, toml: String) -> void:
	if _is_baked(name):
		_events.warn("%s: define is ignored, since the loaded policy has a definition of its own" % name)
	elif _subscriptions.get(name, {}).get("toml") != toml:
		_subscribe(name, {"type": "define", "decision": name, "toml": toml})


func prepare(name: StringName, max_cells: int) -> void:
	follow(name)
	_prepared_cells[name] = mini(max_cells, _MAX_PREPARED_CELLS) if max_cells > 0 else _USUAL_PREPARED_CELLS
	_send_preparation(name)


## Null, with a line in the log, if the decision is unknown.
func find(name: StringName) -> Decision:
	if not by_name.has(name):
		var advice := "wait for decision_ready" if _subscriptions.has(name) else "load its policy, or follow or define it"
		_events.warn('the decision "%s" is unknown; %s' % [name, advice])
	return by_name.get(name)


func send_reports(now_ms: int) -> void:
	for name in by_name:
		var report := by_name[name].report
		var fields := report.take(now_ms) if report else {}
		if fields:
			_link.send(fields.merged({"type": "report", "decision": name}))


func receive(type: String, message: Dictionary) -> void:
	var name := StringName(Json.text(message, "decision"))
	var decision: Decision = by_name.get(name)
	var problem := ""
	if type == "policy":
		problem = _start_over(name, Json.table(message, "policy"))
	elif decision and decision.report:
		match type:
			"cells":
				problem = decision.live.read_rows(message)
			"student":
				problem = decision.live.read_student(message)
			"rules":
				problem = decision.learn_rules(message.get("rules"))
	if problem:
		_events.warn('the host\'s "%s" for "%s" is of no use: %s' % [type, name, problem])


func _start_over(name: StringName, policy: Dictionary) -> String:
	if not _subscriptions.has(name):
		return "nothing of that name was asked for"
	var definition := Definition.new()
	var problem := _read_definition(policy, definition)
	if problem:
		return problem
	if _is_baked(name) and definition.shape() != by_name[name].definition.shape():
		return "its cells are not the loaded policy's"
	if not _is_baked(name):
		var followed := Decision.new(name, definition, _events)
		problem = followed.read_rules(policy.get("rules"))
		if problem:
			return problem
		_put(followed)
	var decision := by_name[name]
	decision.live = Layer.new(decision.definition)
	decision.learn_rules(null)
	decision.report = Report.new(decision.definition)
	policy_received.emit(name)
	return ""


## Also leaves the policy's own "decision" in order. Returns what is wrong, or "".
func _read_definition(policy: Dictionary, definition: Definition) -> String:
	var problem := Order.restore(policy)
	return problem if problem else definition.read(Json.table(policy, "decision"))


func _is_baked(name: StringName) -> bool:
	return _subscriptions.get(name, {}).has("definition")


func _subscribe(name: StringName, message: Dictionary) -> void:
	_subscriptions[name] = message
	_link.send(message)
	_send_preparation(name)


func _send_preparation(name: StringName) -> void:
	if _prepared_cells.has(name):
		_link.send({"type": "prepare", "decision": name, "max_cells": _prepared_cells[name]})


func _put(decision: Decision) -> void:
	if by_name.has(decision.name):
		decision.succeed(by_name[decision.name])
	by_name[decision.name] = decision


func _on_opened() -> void:
	for name in _subscriptions:
		_link.send(_subscriptions[name])
		_send_preparation(name)


func _on_closed() -> void:
	for name in by_name:
		by_name[name].report = null
