extends RefCounted
## Plays one of clients/conformance/scripts.json. The README there has the format.

const FakeLibrary := preload("fake_library.gd")
const Json := preload("../addons/tickmind/internal/json.gd")

var _folder: String
var _mind := Tickmind.new()
var _library := FakeLibrary.new()
var _ids := []
var _tickets: Dictionary[String, TickmindTicket] = {}
var _replies: Dictionary[String, TickmindReply] = {}
var _sentences: Dictionary[String, Array] = {}
var _conversation: TickmindConversation
var _runs := 0


## The result of each step.
func play(folder: String, steps: Array) -> Array:
	_folder = folder
	var results := steps.map(_take)
	_mind.free()
	return results


func _take(step: Dictionary) -> Variant:
	var allowed: Variant = step.get("allowed")
	var agent: Variant = Json.with_integers(step.get("agent"))
	match step.do:
		"load":
			_mind.load_policy(_folder.path_join(step.policy))
		"connect":
			_library = FakeLibrary.new()
			_library.load_into(_mind)
		"disconnect":
			_mind.stop_server()
		"host":
			var text := JSON.stringify(step.message, "", false)
			for place in _ids.size():
				text = text.replace('"$%d"' % (place + 1), '"%s"' % _ids[place])
			_library.said.append(text)
		"frame":
			return _frame(step.dt)
		"follow":
			_mind.follow(step.decision)
		"define":
			_mind.define(step.decision, step.toml)
		"prepare":
			_mind.prepare(step.decision, step.max_cells)
		"throttle":
			_mind.throttle(step.level)
		"expect":
			_mind.expect(step.decision, step.state, step.within, step.likelihood)
		"ask":
			_tickets[step.name] = _mind.ask(step.decision, step.state, step.within, agent, allowed)
		"cancel":
			_tickets.get(step.name, _replies.get(step.name)).cancel()
		"decide":
			var given := _mind.decide(step.decision, step.state, allowed, agent, step.get("hold", 0.0), step.has("vary"))
			var shares: Variant = given.probabilities if given.probabilities else null
			return {"action": given.action, "source": given.source, "probabilities": shares}
		"choose":
			var candidates := {}
			for candidate: Dictionary in step.candidates:
				candidates[candidates.size()] = candidate
			return {"chosen": _mind.choose(step.decision, step.state, candidates, step.prefer)}
		"explain":
			var told := _mind.explain(step.decision, step.state, allowed)
			return told.merged({"cell": str(told.cell), "stages": told.why.keys()}, true)
		"stats":
			return _mind.stats()
		_:
			_speak(step)
	return null


func _speak(step: Dictionary) -> void:
	match step.do:
		"talk":
			var saved := {"memory": step.memory} if step.has("memory") else {}
			_conversation = _mind.talk(step.persona, saved.merged({"lines": step.lines}))
		"say":
			var sell := {"words": "sell", "arguments": {"count": {"min": 1, "max": 20}}, "run": _run.bind(step.get("run"))}
			_replies[step.name] = _conversation.say(step.text, {"actions": {"sell": sell}} if step.has("run") else {})
			_sentences[step.name] = []
		"note":
			_conversation.note(step.text)
		"warm":
			_conversation.warm(step.context)
		"end":
			_conversation.end()


func _run(_arguments: Dictionary, result: Variant) -> Variant:
	_runs += 1
	return result


func _frame(dt: float) -> Dictionary:
	_mind._update(dt)
	for update in 4 + _library.said.size():  # on a busy machine, an update has time for one message
		_mind._update(0.0)
	var seen := {"sent": [], "tickets": {}, "replies": {}, "status": _mind.model_status.get("status", ""), "runs": _runs}
	while _library.heard:
		var message: Dictionary = JSON.parse_string(_library.heard.pop_front())
		seen.sent.append(message)
		for key: String in ["talk", "id"]:
			if message.has(key) and message[key] not in _ids:
				_ids.append(message[key])
	for name in _tickets:
		var ticket := _tickets[name]
		seen.tickets[name] = {"status": TickmindTicket.Status.find_key(ticket.status).to_lower()}
		if ticket.answer:
			seen.tickets[name].merge({"action": ticket.answer.action, "source": ticket.answer.source})
	for name in _replies:
		var reply := _replies[name]
		_sentences[name].append_array(reply.take_sentences())
		seen.replies[name] = {"status": ["pending", "pending", "done", "cancelled"][reply.status]}
		seen.replies[name].sentences = _sentences[name].duplicate()
		for field: String in ["text", "action", "arguments", "result", "source"]:
			seen.replies[name][field] = reply.get(field)
	seen.memory = _conversation.memory if _conversation and _conversation.memory else null
	return seen
