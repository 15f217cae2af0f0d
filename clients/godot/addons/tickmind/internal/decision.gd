extends RefCounted
## One decision's layers of answers, and the order in which they are tried.

const Definition := preload("definition.gd")
const Events := preload("events.gd")
const Layer := preload("layer.gd")
const Report := preload("report.gd")
const Rules := preload("rules.gd")

var definition: Definition
var baked: Layer
var live: Layer
## Null while no server follows this decision for us.
var report: Report
## The server's, or else the policy's. Null if there are none.
var rules: Rules

var _name: String
var _events: Events
var _policy_rules: Rules
var _has_warned := false
# The definition's, which cost less to reach from here.
var _everything: int
var _examples: Dictionary[int, TickmindAnswer]
var _has_texts: bool


func _init(name: String, its_definition: Definition, events: Events) -> void:
	_name = name
	_events = events
	definition = its_definition
	_everything = definition.everything
	_examples = definition.examples
	_has_texts = not definition.texts.is_empty()
	baked = Layer.new(definition)
	live = Layer.new(definition)


## Takes in the policy's `rules`. Returns what is wrong, or "".
func read_rules(tables: Variant) -> String:
	var problem := _use_rules(tables)
	_policy_rules = rules
	return problem


## Takes in the server's `rules`, where null brings the policy's back. Returns what is wrong, or "".
func learn_rules(tables: Variant) -> String:
	if tables != null:
		return _use_rules(tables)
	rules = _policy_rules
	return ""


func decide(state: Dictionary, allowed: Variant) -> TickmindAnswer:
	var mask := _everything if allowed == null else definition.mask_of(allowed)
	var cell := definition.locate(state)
	if mask < 0 or cell < 0 or (_has_texts and definition.texts_of(state).size() < definition.texts.size()):
		return refuse(state, allowed)
	if rules:
		var ruling := rules.apply(cell, mask)
		if ruling.answer:
			return ruling.answer
		mask = ruling.mask
	if _has_texts:
		return refuse(state, definition.actions_in(mask))
	var answer := known(cell, mask)
	if answer:
		return answer
	if live.student:
		answer = live.student.guess(cell, mask)
	if report:
		report.count(cell, mask, not (answer and answer.confidence >= live.student.sure))
	if answer and answer.confidence >= live.student.threshold:
		return answer
	answer = baked.table.get(cell)
	if answer:
		return answer if mask == _everything else definition.restrict(answer, mask)
	if baked.student:
		answer = baked.student.guess(cell, mask)
	return answer if answer and answer.confidence >= baked.student.threshold else definition.fallback(mask)


## The answer that the model could not better, or null. The rules have had their say, and have narrowed the mask.
func known(cell: int, mask: int) -> TickmindAnswer:
	var answer: TickmindAnswer = _examples.get(cell, live.table.get(cell))
	if mask == _everything:
		return answer
	if mask & (mask - 1) == 0:  # it has one bit
		return definition.forced(mask)
	return definition.restrict(answer, mask) if answer else null


## The fallback for a call that cannot be answered. The first is logged.
func refuse(state: Dictionary, allowed: Variant) -> TickmindAnswer:
	var mask := _everything if allowed == null else definition.mask_of(allowed)
	if not _has_warned:
		_has_warned = true
		var fault := definition.fault(state)
		if mask < 0:
			fault = "allowed must list one or more of %s; got %s" % [", ".join(definition.actions), allowed]
		elif not fault:
			fault = "it is for ask, with a text for each of %s" % [definition.texts]
		_events.warn("%s: %s (later bad calls are not logged)" % [_name, fault])
	return definition.fallback(~mask if mask < 0 else mask)


func _use_rules(tables: Variant) -> String:
	var loaded := Rules.new(definition)
	var problem := loaded.read(tables)
	if not problem:
		rules = null if loaded.is_empty() else loaded
	return problem
