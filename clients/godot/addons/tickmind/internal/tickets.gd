extends RefCounted
## The open tickets, and the game clock by which they go stale.

signal answered(ticket: TickmindTicket)

const Agent := preload("agent.gd")
const Decision := preload("decision.gd")
const Events := preload("events.gd")
const Json := preload("json.gd")
const Link := preload("link.gd")
const Request := preload("request.gd")
const Status := TickmindTicket.Status

const _NAMES := {Status.READY: "taken", Status.STALE: "stale", Status.CANCELLED: "cancelled", Status.FAILED: "failed"}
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
var _ended := {"taken": 0, "stale": 0, "cancelled": 0, "failed": 0}
var _open: Dictionary[String, TickmindTicket] = {}
var _by_agent: Dictionary[Array, TickmindTicket] = {}
# For each ticket that the host is working on, the baked answer to give if it cannot answer, or null.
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
	var request := decision.check(state, allowed) if decision else Request.new()
	var request_key := [request.cell, request.texts, request.mask]
	var agent_key := [] if typeof(agent) == TYPE_NIL else [name, Agent.key(agent)]
	var earlier: TickmindTicket = _by_agent.get(agent_key)
	if earlier and earlier._request_key == request_key:
		return earlier
	if earlier:
		_give_up(earlier, Status.STALE)
	var ticket := _issue(name, within, agent)
	ticket._agent_key = agent_key
	ticket._request_key = request_key
	if agent_key:
		_by_agent[agent_key] = ticket
	if _open.size() > _MAX_OPEN:
		_events.warn("10,000 tickets are open, which is the limit; cancel some, or ask with a shorter `within`")
	if request.is_bad() or _open.size() > _MAX_OPEN:
		_give_up(ticket, Status.FAILED)
		return ticket

	ticket._allowed = decision.definition.actions_in(request.mask)
	ticket._counts = decision.counts
	var known := decision.settle(request)
	var baked := decision.recall_baked(request)
	if known:
		_events.post(_settle.bind(ticket, known))
	elif _model_is_down and baked:
		_events.post(_settle.bind(ticket, baked))
		expect(decision, state, within, 1.0)  # only a request shows the host that its model is back
	elif _send(ticket, decision, request, within):
		_sent[ticket._id] = baked
		_soonest_s = minf(_soonest_s, ticket._deadline_s)
	else:
		_events.post(_settle.bind(ticket, baked))
	return ticket


func expect(decision: Decision, state: Dictionary, within: float, likelihood: float) -> void:
	var request := decision.check(state, null)
	var key := [decision.name, request.cell, request.texts]
	if request.is_bad() or not _link.is_open or _expected.has(key) or decision.settle(request):
		return
	if _expected.size() >= _MAX_EXPECTED:
		_events.warn("more than %d cells are expected in a quarter of a second; the rest are dropped" % _MAX_EXPECTED)
		return
	_expected[key] = true
	var message := _message("expect", decision, request, within)
	message.likelihood = minf(likelihood, 1.0) if likelihood > 0.0 else 0.0
	_link.send(message)


func stats() -> Dictionary:
	return _ended.merged({"open": _open.size()})


func note_model(is_ready: bool) -> void:
	_model_is_down = not is_ready
	for id: String in [] if is_ready else _sent.keys():
		if _sent[id]:
			_events.post(_settle.bind(_open[id], _sent[id]))
			_withdraw(id)


func close() -> void:
	for ticket: TickmindTicket in _open.values():
		_give_up(ticket, Status.CANCELLED)


## Only a ticket that the host has can run out.
func advance(game_s: float, now_ms: int) -> void:
	if now_ms - _expected_ms >= _EXPECTING_MS:
		_expected_ms = now_ms
		_expected.clear()
	_now_s = game_s
	if _now_s <= _soonest_s or not _link.is_open:
		return
	_soonest_s = INF
	for id: String in _sent.keys():
		if _now_s > _open[id]._deadline_s:
			_give_up(_open[id], Status.STALE)
		else:
			_soonest_s = minf(_soonest_s, _open[id]._deadline_s)


## Takes an `answer`, or an `error`, which has none.
func receive(message: Dictionary) -> void:
	var id := Json.text(message, "id")
	var baked: TickmindAnswer = _sent.get(id)
	if not _sent.erase(id):
		return
	if Json.text(message, "status") == "stale":
		_give_up(_open[id], Status.STALE)
	else:
		var answer := _answer(Json.table(message, "answer")) if Json.text(message, "status") == "ready" else null
		_settle(_open[id], answer if answer and answer.action in _open[id]._allowed else baked)


func _send(ticket: TickmindTicket, decision: Decision, request: Request, within: float) -> bool:
	var message := _message("ask", decision, request, within)
	message.id = ticket._id
	if request.mask != decision.definition.everything:
		message.allowed = ticket._allowed
	return _link.send(message)


func _issue(name: StringName, within: float, agent: Variant) -> TickmindTicket:
	_issued += 1
	var ticket := TickmindTicket.new()
	ticket.decision = name
	ticket.agent = agent
	ticket._id = "t%d" % _issued
	ticket._deadline_s = _now_s + _bounded(within) + 1e-9  # a sum of frames may just overshoot a round one
	ticket._cancel = _give_up.bind(Status.CANCELLED)
	_open[ticket._id] = ticket
	return ticket


func _settle(ticket: TickmindTicket, answer: TickmindAnswer) -> void:
	if ticket._agent_key and typeof(ticket.agent) == TYPE_OBJECT and not is_instance_valid(ticket.agent):
		_give_up(ticket, Status.STALE)
	elif _close(ticket, Status.READY if answer else Status.FAILED):
		ticket.answer = answer
		if answer:
			ticket._counts.add(answer.source)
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
	_ended[_NAMES[status]] += 1
	return true


func _on_closed() -> void:
	_model_is_down = false
	for id in _sent:
		_events.post(_settle.bind(_open[id], _sent[id]))
	_sent.clear()


static func _message(type: String, decision: Decision, request: Request, within: float) -> Dictionary:
	var message := {"type": type, "decision": decision.name, "cell": str(request.cell), "within": _bounded(within)}
	if request.texts:
		message.texts = request.texts
	return message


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
