extends RefCounted
## One decision's layers of answers, and the order in which they are tried.

const Counts := preload("counts.gd")
const Definition := preload("definition.gd")
const Events := preload("events.gd")
const Holds := preload("holds.gd")
const Layer := preload("layer.gd")
const Report := preload("report.gd")
const Request := preload("request.gd")
const Rules := preload("rules.gd")
const Variation := preload("variation.gd")

var name: String
var definition: Definition
var baked: Layer
var live: Layer
## Null while no server follows this decision for us.
var report: Report
## The server's, or else the policy's. Null if there are none.
var rules: Rules
var counts := Counts.new()
var holds := Holds.new()

var _variation: Variation
var _events: Events
var _policy_rules: Rules
# The definition's, which cost less to reach from here.
var _everything: int
var _examples: Dictionary[int, TickmindAnswer]
var _has_texts: bool


func _init(its_name: String, its_definition: Definition, events: Events) -> void:
	name = its_name
	_variation = Variation.new(name)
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


## Goes on from the decision that had this name until now.
func succeed(earlier: Object) -> void:
	counts = earlier.counts
	holds = earlier.holds
	if definition.shape() != earlier.definition.shape():
		holds.clear()


## What [method answer_to] gives. A plain call makes no [Request], which would cost as much as all the rest.
func decide(state: Dictionary, allowed: Variant) -> TickmindAnswer:
	var mask := _everything if allowed == null else definition.mask_of(allowed)
	var cell := definition.locate(state)
	if mask < 0 or cell < 0 or _has_texts:
		return answer_to(check(state, allowed), report)
	if rules:
		var ruling := rules.apply(cell, mask)
		if ruling.answer:
			return ruling.answer
		mask = ruling.mask
	return _look_up(cell, mask, report)


func decide_for(
	agent: Variant, state: Dictionary, allowed: Variant, hold_s: float, varies: bool, now_s: float
) -> TickmindAnswer:
	var request := check(state, allowed)
	var answer := answer_to(request, report)
	if varies:
		answer = _variation.vary(answer, agent, request.cell)
	return holds.keep(definition, agent, answer, request.mask, hold_s, now_s) if hold_s > 0.0 else answer


func read(state: Dictionary, allowed: Variant) -> Request:
	var request := Request.new()
	var mask := _everything if allowed == null else definition.mask_of(allowed)
	request.given = ~mask if mask < 0 else mask
	request.mask = request.given
	request.texts = definition.texts_of(state)
	if mask >= 0 and request.texts.size() == definition.texts.size():
		request.cell = definition.locate(state)
	if rules and not request.is_bad():
		var ruling := rules.apply(request.cell, mask)
		request.mask = ruling.mask
		request.ruled = ruling.answer
		request.rule_number = ruling.number
	return request


## Like [method read], but counts a bad call, and logs the first.
func check(state: Dictionary, allowed: Variant) -> Request:
	var request := read(state, allowed)
	if request.is_bad():
		if counts.bad_states == 0:
			_events.warn("%s: %s (later bad calls are only counted)" % [name, fault(state, allowed)])
		counts.bad_states += 1
	return request


## Why a call is bad.
func fault(state: Dictionary, allowed: Variant) -> String:
	if allowed != null and definition.mask_of(allowed) < 0:
		return "allowed must list one or more of %s; got %s" % [", ".join(definition.actions), allowed]
	return definition.fault(state)


## An open call is counted in [param open_calls], which may be null.
func answer_to(request: Request, open_calls: Report) -> TickmindAnswer:
	if request.ruled:
		return request.ruled
	if request.is_bad() or _has_texts:
		return definition.fallback(request.mask)
	return _look_up(request.cell, request.mask, open_calls)


## The answer to a good request that the model could not better, or null.
func settle(request: Request) -> TickmindAnswer:
	return request.ruled if request.ruled else _unless_fallback(_known(request.cell, request.mask))


## The baked row's answer to a good request, or null.
func recall_baked(request: Request) -> TickmindAnswer:
	var row: TickmindAnswer = baked.table.get(request.cell)
	return _unless_fallback(definition.restrict(row, request.mask)) if row and not _has_texts else null


func _look_up(cell: int, mask: int, open_calls: Report) -> TickmindAnswer:
	var answer := _known(cell, mask)
	if answer:
		return answer
	if live.student:
		answer = live.student.guess(cell, mask)
	if open_calls:
		open_calls.count(cell, mask, not (answer and answer.confidence >= live.student.sure))
	if answer and answer.confidence >= live.student.threshold:
		return answer
	answer = baked.table.get(cell)
	if answer:
		return answer if mask == _everything else definition.restrict(answer, mask)
	if baked.student:
		answer = baked.student.guess(cell, mask)
	return answer if answer and answer.confidence >= baked.student.threshold else definition.fallback(mask)


## A single allowed action, an example or a live row; or null. The rules have narrowed the mask.
func _known(cell: int, mask: int) -> TickmindAnswer:
	var answer: TickmindAnswer = _examples.get(cell, live.table.get(cell))
	if mask == _everything:
		return answer
	if mask & (mask - 1) == 0:  # it has one bit
		return definition.forced(mask)
	return definition.restrict(answer, mask) if answer else null


## A row that says nothing about the allowed actions gives the fallback, which is no answer for a ticket.
static func _unless_fallback(answer: TickmindAnswer) -> TickmindAnswer:
	return null if answer == null or answer.source == &"fallback" else answer


func _use_rules(tables: Variant) -> String:
	var loaded := Rules.new(definition)
	var problem := loaded.read(tables)
	if not problem:
		rules = null if loaded.is_empty() else loaded
	return problem
