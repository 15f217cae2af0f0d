extends "suite.gd"
## Against the real server, over the scripted model of tests/clients/stand_in.py.

const Status := TickmindTicket.Status
const SLOW := """
prompt = "Wait."
fallback = "no"
features = { n = { edges = [1, 2, 3, 4] }, why = { type = "text" } }
actions = { yes = "agree", no = "refuse" }
"""


func runs_side_by_side() -> bool:
	return true


func test_rules_hold_with_a_server() -> void:
	var mind := _connected_mind()
	same(mind.load_policy(settings.conformance.path_join("ruled.policy.json")), "")
	await mind.decision_ready
	await until(func() -> bool: return mind.model_status.get("status") == "ready")
	var must_not_run := {"wounds": 1.5, "kind": "elf", "armed": true, "foe": [-9, 0]}
	mind.expect("ruled", must_not_run, 5.0)
	var ticket := mind.ask("ruled", must_not_run, 999.0)
	await ticket.finished
	same(ticket.answer.probabilities.keys(), ["hide", "fight", "call"])
	mind.define("written", SLOW + '[[rules]]\naction = "yes"\nwhen = { n = { from = 2 } }')
	await mind.decision_ready
	same(str(mind.decide("written", {"n": 3, "why": ""})), "<yes, from rule>")
	same(warnings, PackedStringArray())


func test_a_followed_decision_fills_its_table() -> void:
	var mind := _connected_mind()
	mind.follow("keeper")
	await mind.decision_ready
	same(str(mind.decide("keeper", shot(2, 20))), "<stay, from fallback>")
	await until(func() -> bool: return str(mind.decide("keeper", shot(2, 20))) == "<right, from cache>")
	mind.throttle("nominal")
	mind.expect("keeper", shot(-2, 20), 5.0)
	mind.prepare("keeper")
	await until(func() -> bool: return mind._decisions.by_name["keeper"].live.table.size() == 12)
	await until(func() -> bool: return mind.model_status.get("status") == "ready")
	same(warnings, PackedStringArray())


func test_a_student_is_pushed() -> void:
	var mind := _connected_mind()
	same(mind.load_policy(settings.field), "")
	var matches: Array[bool] = []
	var roam := func() -> bool:
		for agent in 4:  # more would keep the model from the other tests' cells
			var spot := {"x": randf() * 20, "y": randf() * 20, "noise": randf() * 5, "lit": randf() < 0.5}
			spot.merge({"side": ["a", "b", "c"].pick_random(), "at": Vector2(randfn(0, 5), randfn(0, 5))})
			var answer := mind.decide("field", spot)
			if answer.source == "student":
				matches.append(answer.action == ("left" if spot.x < 7 else "right" if spot.y < 10 else "stay"))
		return matches.size() >= 200
	await until(roam)
	check(matches.count(true) > 0.7 * matches.size(), "%d agree" % matches.count(true))


func test_tickets_are_answered_kept_outdated_and_cancelled() -> void:
	var mind := _connected_mind()
	mind.define("slow", SLOW)
	await mind.decision_ready
	var answered: Array[TickmindTicket] = []
	mind.answered.connect(func(ticket: TickmindTicket) -> void: answered.append(ticket))
	var late := mind.ask("slow", {"n": 0, "why": "late"}, 0.01)
	var cancelled := mind.ask("slow", {"n": 0, "why": "cancelled"}, 999.0)
	var outdated := mind.ask("slow", {"n": 0, "why": "so"}, 999.0, "guard")
	var ticket := mind.ask("slow", {"n": 2, "why": "so"}, INF, &"guard")
	same(mind.ask("slow", {"n": 2.5, "why": &"so"}, 999.0, "guard"), ticket)
	cancelled.cancel()
	await ticket.finished
	same([late.status, cancelled.status, outdated.status], [Status.STALE, Status.CANCELLED, Status.STALE])
	same([answered.size(), ticket.answer.action, ticket.answer.source], [1, &"yes", &"model"])
	check(ticket.answer.confidence > 0.5)
	same(warnings, PackedStringArray())
	same(mind.decide("slow", {"n": 2, "why": "so"}).source, "fallback")


func test_a_character_talks_stops_and_is_loaded() -> void:
	var mind := _connected_mind()
	await mind.connected
	var mara := mind.talk("You are Mara.", {"moderation": false})
	var tokens: Array[String] = []
	mind.token_emitted.connect(func(_reply: TickmindReply, text: String) -> void: tokens.append(text))
	mara.warm()
	var reply := mara.say("Grüß \\v dich.\u0001\u000b", {"actions": {"sell": "sell", "chat": "chat"}, "seed": 1})
	same(await mind.reply_finished, reply)
	same([reply.text.strip_edges(), reply.action], ["Line 1. You said: Grüß \\v dich.", &"sell"])
	same("".join(tokens), reply.text)
	var endless := mara.say("Go on.")
	await mind.token_emitted
	endless.cancel()
	await endless.finished
	same(endless.status, TickmindReply.Status.CANCELLED)
	mara.note("It rains.")
	await until(func() -> bool: return "It rains." in str(mara.memory))
	mara.end()
	var saved: Dictionary = JSON.parse_string(JSON.stringify(mara.memory))
	reply = mind.talk("You are Mara.", {"memory": saved, "moderation": false}).say("Again.")
	await reply.finished
	check(reply.text.begins_with("Line 3."), reply.text)
	same(warnings, PackedStringArray())


func test_a_wrong_token_is_not_let_in() -> void:
	var mind := new_mind()
	mind.url = settings.url
	mind.token = "wrong"
	mind.connect_to_server()
	await until(func() -> bool: return warned_of("is the token right") > 0)
	check(not mind.is_connected_to_server())


func test_the_samples_own_server_is_started_again_after_a_kill_and_stopped() -> void:
	var meadow: Meadow = load("res://sample/meadow.tscn").instantiate()
	add_child(meadow)
	var mind := meadow.mind
	mind.server_command = settings.stand_in
	meadow.get_node("%Live").button_pressed = true
	await mind.connected
	await until(func() -> bool: return not mind._decisions.by_name["sheep"].live.table.is_empty())
	var mara := mind.talk("You are Mara.", {"moderation": false})
	await mara.say("Hello.").finished
	check("You said: Hello." in str(mara.memory))
	OS.execute("kill", ["-9", mind._server._child.pid])
	await mind.disconnected
	mara.note("You fainted.")
	await mind.connected
	var reply := mara.say("Back again.")
	await reply.finished
	check(reply.text.begins_with("Line 2."), reply.text)
	check("You fainted." in str(mara.memory))
	var pid: int = mind._server._child.pid
	meadow.get_node("%Live").button_pressed = false
	await until(has_ended.bind(pid))
	check(not mind.is_connected_to_server())


func test_res_and_user_paths_reach_the_server_as_real_ones() -> void:
	var mind := new_mind()
	mind.server_command = settings.stand_in
	mind.server_arguments = ["res://sample/sheep.toml", "--store=user://live.db"]
	mind.start_server()
	await mind.model_status_changed
	same([mind.model_status.model, warnings], ["stand-in", PackedStringArray()])
	await until(func() -> bool: return FileAccess.file_exists("user://live.db"))


func _connected_mind() -> Tickmind:
	var mind := new_mind()
	mind.url = settings.url
	mind.connect_to_server()
	return mind
