extends RefCounted
## The open tickets, and the game clock by which they go stale.

signal answered(ticket: TickmindTicket)

const Decision := preload("decision.gd")
const Events := preload("events.gd")
const Json := preload("json.gd")
const Link := preload("link.gd")
const Status := TickmindTicket.Status

const _MAX_OPEN := 10_000
const _LONGEST_S := 1e9  # JSON has no infinity
# Agents expect the same in every frame. To send each would use up the rate limit that tickets and dialogue share.
const _EXPECTING_MS := 250
const _MAX_EXPECTED := 256

var _link: Link
var _events: Events
var _now_s := 0.0
var _soonest_s := INF
var _issued := 0
var _open: Dictionary[String, TickmindTicket] = {}
var _by_agent: Dictionary[Array, TickmindTicket] = {}
# For each ticket that the server is working on, the baked answer to give if it cannot answer, or null.
var _sent: Dictionary[String, TickmindAnswer] = {}
var _model_is_down := false
var _expected: Dictionary[Array, bool] = {}
var _expected_ms := 0


func _init(link: Link, events: Events) -> void:
	_link = link
	_events = events
	link.closed.connect(_on_closed)


## [param decision] is null if the name is unknown.
func ask(
	name: StringName, decision: Decision, state: Dictionary, within: float, agent: Variant, allowed: Variant
) -> TickmindTicket:
	var request := Request.new(decision, state, allowed)
	var agent_key := [] if agent == null else [name, _identity(agent)]
	var earlier: TickmindTicket = _by_agent.get(agent_key)
	if earlier and earlier._request_key == request.key():
		return earlier
	if earlier:
		_give_up(earlier, Status.STALE)
	var ticket := _issue(name, within, agent)
	ticket._agent_key = agent_key
	ticket._request_key = request.key()
	if agent_key:
		_by_agent[agent_key] = ticket
	if request.is_bad() or _open.size() > _MAX_OPEN:
		_give_up(ticket, Status.FAILED)
	elif request.answer:
		_events.post(_settle.bind(ticket, request.answer))
	elif _model_is_down and request.baked:
		_events.post(_settle.bind(ticket, request.baked))
		_expect(name, request, within, 1.0)  # only a request shows the server that its model is back
	elif _link.send(request.message("ask", name, _bounded(within)).merged({"id": ticket._id})):
		_sent[ticket._id] = request.baked
	else:
		_events.post(_settle.bind(ticket, request.baked))
	return ticket


func expect(name: StringName, decision: Decision, state: Dictionary, within: float, likelihood: float) -> void:
	var request := Request.new(decision, state, null)
	if not request.is_bad() and not request.answer:
		_expect(name, request, within, likelihood)


func note_model(is_ready: bool) -> void:
	_model_is_down = not is_ready
	for id: String in [] if is_ready else _sent.keys():
		if _sent[id]:
			_events.post(_settle.bind(_open[id], _sent[id]))
			_withdraw(id)


func close() -> void:
	for ticket: TickmindTicket in _open.values():
		_give_up(ticket, Status.CANCELLED)


func advance(delta: float, now_ms: int) -> void:
	if now_ms - _expected_ms >= _EXPECTING_MS:
		_expected_ms = now_ms
		_expected.clear()
	_now_s += delta
	if _now_s <= _soonest_s:
		return
	_soonest_s = INF
	for ticket: TickmindTicket in _open.values():
		if _now_s > ticket._deadline_s:
			_give_up(ticket, Status.STALE)
		else:
			_soonest_s = minf(_soonest_s, ticket._deadline_s)


## Takes an `answer`, or an `error`, which has none.
func receive(message: Dictionary) -> void:
	var id := Json.text(message, "id")
	var baked: TickmindAnswer = _sent.get(id)
	if not _sent.erase(id):
		return
	if Json.text(message, "status") == "stale":
		_give_up(_open[id], Status.STALE)
	else:
		var answer := _answer(Json.table(message, "answer"))
		_settle(_open[id], answer if answer else baked)


func _expect(name: StringName, request: Request, within: float, likelihood: float) -> void:
	var key := [name, request.key()]
	if not _link.is_open or _expected.has(key):
		return
	if _expected.size() >= _MAX_EXPECTED:
		_events.warn("more than %d cells are expected in a quarter of a second; the rest are dropped" % _MAX_EXPECTED)
		return
	_expected[key] = true
	var message := request.message("expect", name, _bounded(within))
	message.erase("allowed")  # the server would refuse it
	_link.send(message.merged({"likelihood": likelihood}))


func _issue(name: StringName, within: float, agent: Variant) -> TickmindTicket:
	_issued += 1
	var ticket := TickmindTicket.new()
	ticket.decision = name
	ticket.agent = agent
	ticket._id = "t%d" % _issued
	ticket._deadline_s = _now_s + _bounded(within)
	ticket._cancel = _give_up.bind(Status.CANCELLED)
	_soonest_s = minf(_soonest_s, ticket._deadline_s)
	_open[ticket._id] = ticket
	return ticket


func _settle(ticket: TickmindTicket, answer: TickmindAnswer) -> void:
	if ticket._agent_key and typeof(ticket.agent) == TYPE_OBJECT and not is_instance_valid(ticket.agent):
		_give_up(ticket, Status.STALE)
	elif _close(ticket, Status.READY if answer else Status.FAILED):
		ticket.answer = answer
		if answer:
			answered.emit(ticket)
		ticket.finished.emit()


func _give_up(ticket: TickmindTicket, status: Status) -> void:
	_withdraw(ticket._id)
	if _close(ticket, status):
		_events.post(_emit_finished.bind(ticket))


func _withdraw(id: String) -> void:
	if _sent.erase(id):
		_link.send({"type": "cancel", "id": id})


# Static, so that it can still be called when the node and its parts are gone.
static func _emit_finished(ticket: TickmindTicket) -> void:
	ticket.finished.emit()


func _close(ticket: TickmindTicket, status: Status) -> bool:
	if not _open.erase(ticket._id):
		return false
	_by_agent.erase(ticket._agent_key)
	ticket.status = status
	return true


func _on_closed() -> void:
	_model_is_down = false
	for id in _sent:
		_events.post(_settle.bind(_open[id], _sent[id]))
	_sent.clear()


# As a key, an object would change when it is freed, and a StringName would differ from its String.
static func _identity(agent: Variant) -> Variant:
	if typeof(agent) == TYPE_OBJECT:
		return [agent.get_instance_id()]
	return String(agent) if agent is StringName else agent


static func _bounded(within: float) -> float:
	return minf(within, _LONGEST_S) if within > 0.0 else 0.0


static func _answer(fields: Dictionary) -> TickmindAnswer:
	var action := Json.text(fields, "action")
	var shares := Json.table(fields, "probabilities")
	var params := Json.table(fields, "params")
	if not action or not Json.is_numbers(shares.values() + params.values(), shares.size() + params.size()):
		return null
	var answer := TickmindAnswer.new(action, Json.text(fields, "source"), shares, params)
	answer.reason = Json.text(fields, "reason")
	return answer


## A state and a mask as the server takes them, with what the client can say by itself.
class Request:
	## Set if the server is not needed.
	var answer: TickmindAnswer
	## The baked row, for when there is no model to ask.
	var baked: TickmindAnswer

	var _fields := {}

	func _init(decision: Decision, state: Dictionary, allowed: Variant) -> void:
		if decision == null:
			return
		var definition := decision.definition
		var mask := definition.everything if allowed == null else definition.mask_of(allowed)
		var cell := definition.locate(state)
		var texts := definition.texts_of(state)
		if mask < 0 or cell < 0 or texts.size() < definition.texts.size():
			decision.refuse(state, allowed)
			return
		if decision.rules:
			var ruling := decision.rules.apply(cell, mask)
			answer = ruling.answer
			mask = ruling.mask
		_fields.cell = str(cell)
		if texts:
			_fields.texts = texts
		if mask != definition.everything:
			_fields.allowed = definition.actions_in(mask)
		if not answer:
			answer = decision.known(cell, mask)
		if decision.baked.table.has(cell):
			baked = definition.restrict(decision.baked.table[cell], mask)

	func is_bad() -> bool:
		return _fields.is_empty()

	func key() -> Array:
		return _fields.values()

	func message(type: String, name: StringName, within: float) -> Dictionary:
		return _fields.merged({"type": type, "decision": name, "within": within})
