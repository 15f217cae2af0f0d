extends "suite.gd"
## With no server.

const Status := TickmindTicket.Status
const TOLERANCE := 1e-4


func test_conformance_of_decide() -> void:
	var mind := _conforming_mind()
	for case: Dictionary in cases_of("decide"):
		var state: Dictionary = _unwrapped(case.state)
		_compare(mind.decide(case.policy.get_slice(".", 0), state, case.allowed), case)
		if case.float32:
			_compare(mind.decide(case.policy.get_slice(".", 0), _in_godots_types(state), case.allowed), case)


func test_conformance_of_blend() -> void:
	var mind := _conforming_mind()
	for case: Dictionary in cases_of("blend"):
		var blend := TickmindBlend.new(case.half_life)
		for step: Dictionary in case.steps:
			blend.update(mind.decide(case.policy.get_slice(".", 0), _unwrapped(step.state), step.allowed), step.dt)
			for action: String in step.weights:
				check(absf(blend.weight(action) - step.weights[action]) < TOLERANCE, str(step))


func test_conformance_of_refused_files() -> void:
	var mind := new_mind()
	var path: String = settings.scratch.path_join("refused.json")
	for case: Dictionary in cases_of("refused"):
		var file := FileAccess.open(path, FileAccess.WRITE)
		file.store_string(case.text)
		file.close()
		check(mind.load_policy(path).begins_with(path + ": "), case.name)
	check("cannot be read" in mind.load_policy("res://missing.json"))
	same(mind.decide("broken", {"x": 0, "kind": "a"}).action, "")


func test_a_policy_that_has_lost_its_written_rules_is_refused() -> void:
	var path: String = settings.scratch.path_join("lost.json")
	var text := FileAccess.get_file_as_string(settings.conformance.path_join("forbidding.policy.json"))
	var file := FileAccess.open(path, FileAccess.WRITE)
	file.store_string(text.left(text.rfind(', "rules"')) + "}")
	file.close()
	check("3 written rules; got 0" in new_mind().load_policy(path))


func test_blend_gives_positions_in_blend_spaces() -> void:
	var blend := TickmindBlend.new()
	blend.update(TickmindAnswer.new(&"run", &"cache", {"run": 0.75, "hide": 0.25}), 0.0)
	same(blend.position_1d({"run": 4, &"hide": -4.0}), 2.0)
	same(blend.position_2d({"run": Vector2(4, 0), "hide": Vector2(0, 4)}), Vector2(3, 1))


func test_unknown_decisions_and_bad_states_are_logged_once() -> void:
	var mind := _keeper()
	for attempt in 3:
		same(mind.decide("nobody", {}).action, "")
		same(mind.decide("keeper", {"ball": attempt}).source, "fallback")
	same(mind.ask("nobody", {}, 1.0).status, Status.FAILED)
	same(mind.ask("keeper", {}, 1.0).status, Status.FAILED)
	same(warnings.size(), 0)
	await frames(2)
	same([warnings.size(), warned_of("nobody"), warned_of('lacks feature "shooter"')], [2, 1, 1])


func test_any_value_is_an_agent_and_draws_its_own_action_by_the_probabilities() -> void:
	var mind := _conforming_mind()
	var seen := {"distance": 15, "armed": true}
	var attacks := {"named": 0, "nameless": 0}
	for number in 400:
		var action := mind.decide("guard", seen, null, "guard %d" % number, 0.0, true).action
		same(mind.decide("guard", seen, null, StringName("guard %d" % number), 0.0, true).action, action)
		attacks.named += int(action == &"attack")
		attacks.nameless += int(mind.decide("guard", seen, null, null, 0.0, true).action == &"attack")
	check(absi(attacks.named - 280) < 40 and absi(attacks.nameless - 280) < 40, str(attacks))
	same(mind.decide("guard", seen, null, self, 9.0).action, &"attack")
	same(mind.decide("guard", {"distance": 25, "armed": true}, null, self, 9.0).action, &"attack")


func test_holds_that_are_over_are_forgotten() -> void:
	var mind := _keeper()
	for agent in 3000:
		mind.decide("keeper", shot(-2), null, agent, 1.0)
		mind._game_s += 0.1
	check(mind._decisions.by_name["keeper"].holds._held.size() < 1200)


func test_ask_gives_the_baked_row_or_fails() -> void:
	var mind := _keeper()
	same(mind.load_policy(settings.field), "")
	var known := mind.ask("keeper", shot(-2, 20), 9.0)
	var spot := {"x": 1, "y": 1, "noise": 1, "side": "a", "lit": true, "at": Vector2i.ONE}
	var unknown := mind.ask("field", spot, 9.0)
	same(known.status, Status.PENDING)
	same(await mind.answered, known)
	same([known.answer.action, known.answer.source], [&"left", &"cache"])
	await unknown.finished
	same(unknown.status, Status.FAILED)


func test_a_handler_that_asks_again_gets_its_answer_in_the_next_frame() -> void:
	var mind := _keeper()
	var frames_seen := {}
	var again := func(_ticket: TickmindTicket) -> void:
		check(not frames_seen.has(Engine.get_process_frames()))
		frames_seen[Engine.get_process_frames()] = true
		mind.ask("keeper", shot(-2), 9.0, self)
	mind.answered.connect(again)
	mind.ask("keeper", shot(-2), 9.0, self)
	await until(func() -> bool: return frames_seen.size() > 3)


func test_say_gives_the_writers_lines_in_turn() -> void:
	var mind := new_mind()
	var said := []
	var mara := mind.talk("You are Mara.", {"lines": PackedStringArray(["One.", "Two."]), "mood": 1})
	for conversation: TickmindConversation in [mara, mara, mara, mind.talk("You are Odo.")]:
		var reply := conversation.say("Hello.")
		await reply.finished
		said.append(reply.text)
		same([reply.status, reply.source], [TickmindReply.Status.DONE, &"writer"])
	same(said, ["One.", "Two.", "One.", "..."])
	same(warned_of('"mood" is unknown'), 1)


func test_the_ticket_of_a_freed_agent_is_stale() -> void:
	var agent := Node.new()
	var ticket := _keeper().ask("keeper", shot(-2), 9.0, agent)
	agent.free()
	await ticket.finished
	same([ticket.status, ticket.answer], [Status.STALE, null])


func test_a_freed_node_finishes_its_tickets_and_replies_once() -> void:
	var mind := _keeper()
	var work := [mind.ask("keeper", shot(-2), 9.0), mind.ask("keeper", shot(2), 9.0), mind.talk("Mara.").say("Hello.")]
	var finished := []
	for place in work.size():
		work[place].finished.connect(func() -> void: finished.append(place))
	work[0].cancel()
	mind.free()
	await frames(2)
	same(finished, [0, 1, 2])
	same([work[1].status, work[2].status], [Status.CANCELLED, TickmindReply.Status.CANCELLED])


func test_what_outlives_the_node_is_harmless() -> void:
	var mind := _keeper()
	var ticket := mind.ask("keeper", shot(-2), 9.0)
	var mara := mind.talk("You are Mara.")
	var reply := mara.say("Hello.")
	var events: WeakRef = weakref(mind._events)
	mind.free()
	ticket.cancel()
	reply.cancel()
	mara.say("Anyone there?")
	mara.note("The world has ended.")
	mara = null
	reply = null
	await frames(1)
	check(events.get_ref() == null, "the node's parts have leaked")


func test_a_server_that_cannot_start_is_a_warning() -> void:
	var mind := _keeper()
	mind.server_command = [settings.scratch.path_join("no-such-server")]
	mind.start_server()
	await until(func() -> bool: return warned_of("did not start") > 0)
	same(mind.decide("keeper", shot(-2)).action, "left")


func test_the_sample_runs() -> void:
	var meadow: Meadow = load("res://sample/meadow.tscn").instantiate()
	add_child(meadow)
	meadow.get_node("%Line").text_submitted.emit("Good day.")
	await frames(3)
	var flock := meadow.get_node("Flock").get_children()
	same(flock.filter(func(sheep: Sheep) -> bool: return sheep.answer.source in ["cache", "forced"]).size(), 200)
	same(meadow.get_node("%Speech").text, "Tam: Aye. Mind the wolf.")


func _keeper() -> Tickmind:
	var mind := new_mind()
	same(mind.load_policy(settings.keeper), "")
	return mind


func _conforming_mind() -> Tickmind:
	var mind := new_mind()
	for file in DirAccess.get_files_at(settings.conformance):
		if file.ends_with(".policy.json"):
			same(mind.load_policy(settings.conformance.path_join(file)), "")
	return mind


func _compare(answer: TickmindAnswer, case: Dictionary) -> void:
	var expected: Dictionary = case.answer
	var agrees: bool = answer.action == expected.action and answer.source == expected.source
	agrees = agrees and _near(answer.probabilities, expected.probabilities if expected.probabilities else {})
	agrees = agrees and _near(answer.params, expected.params)
	agrees = agrees and answer.reason == expected.get("reason", "")
	if expected.confidence == null:
		agrees = agrees and is_nan(answer.confidence)
	else:
		agrees = agrees and absf(answer.confidence - expected.confidence) < TOLERANCE
	check(agrees, "%s, %s: %s %s %s" % [case.policy, case.name, answer, answer.probabilities, answer.params])


static func _near(found: Dictionary, expected: Dictionary) -> bool:
	var is_near := func(key: String) -> bool: return absf(found.get(key, NAN) - expected[key]) < TOLERANCE
	return found.size() == expected.size() and expected.keys().all(is_near)


static func _unwrapped(value: Variant) -> Variant:
	if value is Array:
		return value.map(_unwrapped)
	if value is not Dictionary:
		return value
	if value.has("number"):
		return {"nan": NAN, "inf": INF, "-inf": -INF}[value.number]
	var state := {}
	for key: String in value:
		state[key] = _unwrapped(value[key])
	return state


static func _in_godots_types(state: Dictionary) -> Dictionary:
	var native := {}
	for key: String in state:
		var value: Variant = state[key]
		if value is String:
			value = StringName(value)
		elif value is float and is_finite(value) and value == floorf(value):
			value = int(value)
		elif value is Array and value.size() == 2 and value[0] is float and value[1] is float:
			value = Vector2(value[0], value[1])
		native[StringName(key)] = value
	return native
