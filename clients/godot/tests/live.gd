extends "suite.gd"
## Against the real server, over the scripted model of tests/clients/stand_in.py.

const Status := TickmindTicket.Status
const ORDER := "Two ropes, please."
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


func test_an_action_runs_once_before_the_first_word_and_sentences_come_whole() -> void:
	var mind := _connected_mind()
	await mind.connected
	var mara := mind.talk("You are Mara.", {"moderation": false})
	var calls := []
	var tokens := []
	var actions := _shop(func(arguments: Dictionary) -> String:
		calls.append([var_to_str(arguments.values()), tokens.size()])
		return "You sold two ropes.")
	mind.token_emitted.connect(func(reply: TickmindReply, _text: String) -> void: tokens.append(reply.take_sentences()))
	mara.warm("It is noon.", actions)
	var reply := mara.say(ORDER, {"actions": actions})
	await reply.finished
	same(calls, [[var_to_str([true, "rope", 2]), 0]])
	same([reply.action, reply.result], [&"sell", "You sold two ropes."])
	same(reply.arguments, {"wrapped": true, "item": "rope", "count": 2})
	var sentences: PackedStringArray = tokens.reduce(func(all: Variant, more: Variant) -> Variant: return all + more)
	check(not sentences.is_empty(), "no sentence came before the end")
	same(Array(sentences + reply.take_sentences()), ["Dr. Ash made these.", "Mind the knots!", "Anything else?"])
	check(reply.take_sentences().is_empty() and "You sold two ropes." in str(mara.memory))
	check(actions.sell.run is Callable, "the game's own dictionary was changed")
	same(warnings, PackedStringArray())


func test_a_function_that_fails_leaves_no_action() -> void:
	var mind := _connected_mind()
	await mind.connected
	var gone := Node.new()
	var runs := [gone.set_meta.bind(1), func(_arguments: Dictionary) -> void: pass, _refuse]
	gone.free()
	for run: Callable in runs:
		var reply := mind.talk("You are Mara.", {"moderation": false}).say(ORDER, {"actions": _shop(run)})
		await reply.finished
		same([reply.status, reply.action, reply.arguments, reply.result], [TickmindReply.Status.DONE, &"", {}, ""])
	same([warnings.size(), warned_of("not a valid Callable"), warned_of("must return words")], [2, 1, 1])


func test_a_result_is_remembered_once_if_its_function_cancels_or_disconnects() -> void:
	var mind := _connected_mind()
	await mind.connected
	for disconnects: bool in [false, true]:
		var mara := mind.talk("You are Mara.", {"moderation": false})
		var replies := []
		var sell := func(_arguments: Dictionary) -> String:
			(mind.stop_server if disconnects else replies[0].cancel).call()
			return "You sold two ropes."
		replies.append(mara.say(ORDER, {"actions": _shop(sell)}))
		await replies[0].finished
		same([replies[0].status, replies[0].action], [TickmindReply.Status.CANCELLED, &"sell"])
		if not disconnects:
			await until(func() -> bool: return "You sold" in str(mara.memory))
			mind.stop_server()
		mara.note("It rains.")
		mind.connect_to_server()
		await until(func() -> bool: return "It rains." in str(mara.memory))
		same(str(mara.memory).count("You sold two ropes."), 1)


func test_lore_comes_as_texts_and_as_the_servers_files() -> void:
	var mind := _connected_mind()
	await mind.connected
	var mara := mind.talk("You are Mara.", {"lore": "The mill burned down.", "lore_files": ["town.txt"]})
	for case: Array in [["What of the mill?", "lore[0]"], ["When does the ferry leave?", "town.txt"]]:
		var reply := mara.say(case[0])
		await reply.finished
		check(case[1] in str(reply.sources), str(reply.sources))


func test_a_reply_that_ends_in_the_client_gives_its_rest_as_a_sentence() -> void:
	var mind := _connected_mind()
	var mara := mind.talk("You are Mara.", {"lines": ["Not now. Go."], "moderation": false})
	var reply := mara.say("Hello.")
	await reply.finished
	same(Array(reply.take_sentences()), ["Not now. Go."])
	await until(mind.is_connected_to_server)
	reply = mara.say("Go on.")
	await until(func() -> bool: return reply.text.count("On.") > 1)
	reply.cancel()
	same(" ".join(reply.take_sentences()), reply.text.strip_edges())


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


## The arguments are not in the order of the alphabet.
static func _shop(run: Callable) -> Dictionary:
	var arguments := {"wrapped": [true, false], "item": ["potion", "rope"], "count": {"min": 1, "max": 20}}
	var examples := ["The usual.", ["A red one!", {"item": "potion", "count": 1}]]
	return {"chat": "chat", "sell": {"words": "sell goods", "arguments": arguments, "examples": examples, "run": run}}


static func _refuse(_arguments: Dictionary) -> bool:
	return false
