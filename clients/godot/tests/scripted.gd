extends "suite.gd"
## Against a fake server, for messages and timing that the real one cannot be made to produce.

const FakeServer := preload("fake_server.gd")
const Status := TickmindTicket.Status

var _fake_server := FakeServer.new()
var _mind: Tickmind


func test_garbage_changes_nothing() -> void:
	await _connect()
	for text: String in ["{", "[]", "null", '{"type": 3}', "[".repeat(5000)]:
		_fake_server.send(text)
	var fields := ["table", "student", "threshold", "policy", "answer", "status", "text", "action", "memory", "message"]
	fields.append_array(["rules", "arguments", "sentences", "sources", "settled"])
	var types := ["policy", "cells", "student", "answer", "filler", "token", "said", "memory", "status", "error", "new"]
	types.append_array(["rules", "call"])
	var odd := {"0": 1, "1": {"action": 2}, "voters": [[{"weights": [3]}], 4], "decision": {"features": {"a": 5}}}
	var mara := _mind.talk("You are Mara.")
	_mind.follow("other")
	for junk: Variant in [null, 7, "x", [1], odd, true]:
		for type: String in types:
			var is_talk := type in ["call", "token", "said"]
			var own: Variant = mara.say("Hi.", {"actions": {}}) if is_talk else _mind.ask("keeper", shot(2, 20), 99)
			for id: Variant in [own._id, junk]:
				for decision: Variant in ["keeper", "other", junk]:
					var message := {"type": type, "id": id, "talk": mara._id, "decision": decision}
					for field: String in fields:
						message[field] = junk
					_fake_server.send(message)
	await _catch_up()
	check(_mind.is_connected_to_server() and warned_of("is of no use") > 0)
	same([_mind.decide("keeper", shot(2, 20)).action, _mind.decide("other", {}).action], [&"right", &""])


func test_a_call_runs_once_and_never_for_a_cancelled_reply() -> void:
	await _connect()
	var calls := []
	var sell := func(arguments: Dictionary) -> bool:
		calls.append(arguments)
		return true
	var mara := _mind.talk("You are Mara.")
	var options := {"actions": {"sell": {"words": "sell", "run": sell}}}
	var cancelled := mara.say("One.", options)
	var reply := mara.say("Two.", options)
	for id: String in [cancelled._id, reply._id, reply._id]:
		_fake_server.send({"type": "call", "id": id, "action": "sell", "arguments": {"count": 2}})
	await _catch_up()
	await until(func() -> bool: return not _fake_server.received_of("result").is_empty())
	same([calls, cancelled.action, reply.action], [[{"count": 2}], &"", &"sell"])
	same(_fake_server.received_of("result"), [{"type": "result", "id": reply._id}])


func test_a_server_without_sentences_gives_the_reply_as_one() -> void:
	await _connect()
	var reply := _mind.talk("You are Mara.").say("Hello.")
	_fake_server.send({"type": "token", "id": reply._id, "text": "Well. Met. "})
	_fake_server.send({"type": "said", "id": reply._id, "text": "Well. Met. ", "status": "done"})
	await reply.finished
	same([Array(reply.take_sentences()), reply.arguments, reply.sources.size()], [["Well. Met."], {}, 0])


func test_conformance_of_define() -> void:
	await _connect()
	for case: Dictionary in cases_of("define"):
		same(_mind.load_policy(settings.conformance.path_join(case.policy)), "")
		var name_sent := func() -> String: return _fake_server.received_of("define")[-1].definition.name
		await until(func() -> bool: return _fake_server.received_of("define") and case.policy.begins_with(name_sent.call()))
		var sent: Dictionary = _fake_server.received_of("define")[-1].definition
		for part: String in ["features", "actions", "params"]:
			same(sent[part].keys(), case.order[part])
		for key: String in case.order.levels:
			same(sent.params[key].levels.keys(), case.order.levels[key])


func test_a_followed_policy_is_put_in_its_order() -> void:
	await _connect()
	_mind.follow("sorted")
	var policy := FileAccess.get_file_as_string(settings.conformance.path_join("sorted.policy.json"))
	_fake_server.send('{"type": "policy", "decision": "sorted", "policy": %s}' % policy)
	await _mind.decision_ready
	same(_mind.decide("sorted", {}, ["call", "run"]).action, &"run")  # the first that is allowed


func test_another_protocol_is_refused() -> void:
	_fake_server.hello.protocol = 2
	_start_connecting()
	await until(func() -> bool: return warned_of("protocol 2") > 0)
	same([_mind.is_connected_to_server(), _fake_server.received], [false, []])


func test_the_live_layer_comes_first_and_lasts_until_the_next_policy() -> void:
	await _connect()
	var biased := {"voters": [[{"weights": [[0, 0, 0, 0], [0, 0, 0, 0], [0, 0, 0, 0]], "biases": [0, 9, 0]}]]}
	_fake_server.send({"type": "student", "decision": "keeper", "student": biased, "threshold": 0.8})
	_fake_server.send({"type": "cells", "decision": "keeper", "table": {"16": {"action": "left"}, "17": {"action": "left"}}})
	_fake_server.send({"type": "cells", "decision": "keeper", "table": {"17": null}})
	await _catch_up()
	_fake_server.drop_connection()
	await _mind.disconnected
	same(str(_mind.decide("keeper", shot(2, 20))), "<left, from cache>")
	same(str(_mind.decide("keeper", shot(2, 20, "a header"))), "<stay, from student>")
	await _greet()
	same(str(_mind.decide("keeper", shot(2, 20))), "<right, from cache>")


func test_the_servers_rules_hold_until_they_are_withdrawn_and_their_cells_are_no_misses() -> void:
	await _connect()
	var rules := [{"action": "left", "when": {"kick": [0]}, "sentence": "Dive left."}]
	_fake_server.send({"type": "rules", "decision": "keeper", "rules": rules})
	_fake_server.send({"type": "rules", "decision": "keeper", "rules": [{"action": "fly"}]})
	await _catch_up()
	same([str(_mind.decide("keeper", shot(2, 20))), warned_of("rule 1: its action")], ["<left, from rule>", 1])
	_mind.expect("keeper", shot(2, 20), 9.0)
	var ticket := _mind.ask("keeper", shot(2, 20), 9.0)
	await ticket.finished
	same(ticket.answer.reason, "Dive left.")
	_mind.decide("keeper", shot(2, 20, "a header"))
	await until(func() -> bool: return not _fake_server.received_of("report").is_empty())
	same([_fake_server.received_of("report")[0].misses, _fake_server.received_of("report")[0].calls], [["17"], 1.0])
	same(_fake_server.received_of("ask") + _fake_server.received_of("expect"), [])
	_fake_server.send({"type": "rules", "decision": "keeper", "rules": null})
	await until(func() -> bool: return str(_mind.decide("keeper", shot(2, 20))) == "<right, from cache>")


func test_a_miss_is_reported_once_with_a_sample_of_the_calls() -> void:
	await _connect()
	for agent in 50:
		_mind.decide("keeper", shot(2, 20), ["right", "left"])
	await until(func() -> bool: return not _fake_server.received_of("report").is_empty())
	var report := _fake_server.received_of("report")[0]
	same([report.misses, report.calls, report.sample.size()], [["16"], 50.0, 4])
	same(report.sample[0], {"cell": "16", "allowed": ["left", "right"]})


func test_a_big_push_is_spread_over_frames() -> void:
	await _connect()
	same(_mind.load_policy(settings.field), "")
	_send_policy("field")
	await _mind.decision_ready
	for first in range(0, 25600, 256):
		var rows := {}
		for cell in range(first, first + 256):
			rows[str(cell)] = {"action": "left"}
		_fake_server.send({"type": "cells", "decision": "field", "table": rows})
	var table := _mind._decisions.by_name["field"].live.table
	var sizes := {}
	await until(func() -> bool: return sizes.get_or_add(table.size(), true) and table.size() == 25600)
	check(sizes.size() > 5, str(sizes))


func test_game_time_stands_still_in_a_pause_and_answers_still_come() -> void:
	await _connect()
	get_tree().paused = true
	await frames(5)
	var answered := _mind.ask("keeper", shot(2, 20), 0.001)
	var waiting := _mind.ask("keeper", shot(-2, 20), 0.001)
	await frames(5)
	same(_fake_server.received_of("tick")[-1].dt, 0.0)
	_fake_server.send({"type": "answer", "id": answered._id, "status": "ready", "answer": {"action": "stay"}})
	await answered.finished
	same([answered.status, waiting.status], [Status.READY, Status.PENDING])
	get_tree().paused = false
	await waiting.finished
	same(waiting.status, Status.STALE)
	await until(func() -> bool: return _fake_server.received_of("cancel") == [{"type": "cancel", "id": waiting._id}])


func test_a_lost_connection_ends_tickets_and_replies() -> void:
	await _connect()
	var ticket := _mind.ask("keeper", shot(2, 20), 99.0)
	var reply := _mind.talk("You are Mara.").say("Hello.")
	_fake_server.send({"type": "filler", "id": reply._id, "text": "Hm."})
	same(await _mind.filler_emitted, [reply, "Hm."])
	_fake_server.send({"type": "token", "id": reply._id, "text": "Good", "action": "chat"})
	await _mind.token_emitted
	_fake_server.drop_connection()
	await reply.finished
	same([reply.text, reply.action, reply.status], ["Good", &"chat", TickmindReply.Status.CANCELLED])
	same(str(ticket.answer), "<right, from cache>")


func test_a_crowd_expects_a_cell_once_and_a_known_one_never() -> void:
	await _connect()
	_fake_server.send({"type": "cells", "decision": "keeper", "table": {"17": {"action": "left"}}})
	await _catch_up()
	for agent in 50:
		_mind.expect("keeper", shot(2, 20), 1.0)
		_mind.expect("keeper", shot(2, 20, "a header"), 1.0)
	_mind.throttle("fair")
	await until(func() -> bool: return not _fake_server.received_of("throttle").is_empty())
	same(_fake_server.received_of("expect").map(func(message: Dictionary) -> String: return message.cell), ["16"])
	await until(func() -> bool:
		_mind.expect("keeper", shot(2, 20), 1.0)
		return _fake_server.received_of("expect").size() > 1)


func test_the_baked_row_stands_in_for_a_model_that_cannot_answer() -> void:
	await _connect()
	for message: Dictionary in [{"type": "answer"}, {"type": "error"}, {"type": "status", "status": "loading"}, {}]:
		var ticket := _mind.ask("keeper", shot(2, 20), 99.0)
		if message:
			_fake_server.send(message.merged({"id": ticket._id, "status": "failed"}))
		await ticket.finished
		same(str(ticket.answer), "<right, from cache>")
	await until(func() -> bool: return not _fake_server.received_of("expect").is_empty())
	same([_fake_server.received_of("ask").size(), _fake_server.received_of("cancel").size()], [3, 1])
	await _catch_up()
	_mind.ask("keeper", shot(2, 20), 99.0)
	await until(func() -> bool: return _fake_server.received_of("ask").size() == 4)


func test_a_refused_line_gets_the_writers() -> void:
	await _connect()
	var reply := _mind.talk("", {"lines": ["Not now."]}).say("Hello.")
	_fake_server.send({"type": "error", "status": 404, "id": reply._id})
	await reply.finished
	same([reply.text, reply.source, reply.status], ["Not now.", &"writer", TickmindReply.Status.DONE])


func test_a_silent_server_is_left_but_a_stall_of_the_game_does_not_count() -> void:
	await _connect()
	var link := _mind._link
	link.poll(link._polled_ms + 600_000)
	for second in 9:
		link.poll(link._polled_ms + 1000)
	await _catch_up()
	for second in 10:
		link.poll(link._polled_ms + 1000)
	check(_mind.is_connected_to_server())
	for second in 6:
		link.poll(link._polled_ms + 1000)
	check(not _mind.is_connected_to_server())
	await _greet()
	same(warned_of("fallen silent"), 1)


func test_a_repeated_status_is_no_change() -> void:
	await _connect()
	var stages := []
	_mind.model_status_changed.connect(func() -> void: stages.append(_mind.model_status.stage))
	for repeat in 3:
		_fake_server.send({"type": "status", "stage": "download"})
	await _catch_up()
	same(stages, ["download", "caught up"])


func test_the_first_example_in_the_docs_waits_for_the_model_and_keeps_its_conversation() -> void:
	_first_use(["sh", "-c", "echo %s; exec sleep 60" % _fake_server.url])
	await _mind.connected
	_fake_server.send({"type": "status", "status": "loading"})
	await _mind.model_status_changed
	await frames(3)
	same(_fake_server.received_of("ask") + _fake_server.received_of("say"), [])
	await _catch_up()
	await until(func() -> bool: return _fake_server.received_of("ask").size() == 1)
	await until(func() -> bool: return _fake_server.received_of("say").size() == 1)
	_fake_server.send({"type": "said", "id": _fake_server.received_of("say")[0].id, "status": "done"})
	await _mind.reply_finished
	await frames(5)
	same(_fake_server.received_of("end"), [])


func test_the_first_example_in_the_docs_says_the_writers_line_when_no_server_can_be_had() -> void:
	var commands := {
		"did not start; install it": ["no-such-tickmind"],
		"server_command is empty": [],
		"has ended: it said nothing": ["false"],
		"has ended: out of memory": ["sh", "-c", "echo loading >&2; echo out of memory >&2"],
		'printed "hello" in place of its URL': ["sh", "-c", "echo hello; exec sleep 60"],
		"pip install": settings.without_extra,
	}
	for cause: String in commands:
		var game := _first_use(commands[cause])
		var words: Array[String] = []
		_mind.token_emitted.connect(func(_reply: TickmindReply, text: String) -> void: words.append(text))
		await until(func() -> bool: return words == ["Not now."])
		same(_mind.model_status.get("status"), "unavailable")
		check(cause in _mind.model_status.get("error", ""), str(_mind.model_status))
		game.queue_free()


func test_a_server_that_never_prints_its_url_is_unavailable_and_is_killed() -> void:
	_first_use(["sh", "-c", "exec sleep 600"])
	await until(func() -> bool: return _mind._server._task < 0 and _mind._server._child)
	var pid: int = _mind._server._child.pid
	_mind._server.poll(Time.get_ticks_msec() + 121_000)
	await until(_is_unavailable.bind("did not print its URL"))
	await until(has_ended.bind(pid))


func test_a_server_that_dies_is_unavailable_until_the_next_one_speaks() -> void:
	_first_use(["sh", "-c", "echo %s; exec sleep 60" % _fake_server.url])
	await _mind.connected
	OS.execute("kill", ["-9", _mind._server._child.pid])
	await _mind.disconnected
	check(_is_unavailable("has ended"), str(_mind.model_status))
	await _mind.connected
	await _catch_up()
	await frames(3)
	same([_mind.model_status.status, _mind.model_status.error], ["ready", ""])


func test_a_server_that_hangs_is_killed_and_started_again() -> void:
	_first_use(["sh", "-c", "trap '' TERM; echo %s; exec sleep 600" % _fake_server.url])
	await _mind.connected
	await frames(1)
	var pid: int = _mind._server._child.pid
	for second in 31:
		_mind._link.poll(_mind._link._polled_ms + 1000)
	_mind._update(0.0)
	check(_is_unavailable("hangs"), str(_mind.model_status))
	await until(has_ended.bind(pid))
	await until(_mind.is_connected_to_server)


func test_a_url_that_nobody_answers_is_unavailable_until_the_game_stops_trying() -> void:
	add_child(_fake_server)
	_fake_server._listener.stop()
	_mind = new_mind()
	var seen := []
	_mind.model_status_changed.connect(func() -> void: seen.append(_mind.model_status.get("status")))
	for url: String in [_fake_server.url, "", "localhost"]:
		_mind.url = url
		_mind.connect_to_server()
		await until(_is_unavailable.bind("is it running" if url == _fake_server.url else "must begin with"))
		await frames(3)
		_mind.stop_server()
		same(_mind.model_status, {})
		await frames(2)
	same(seen, ["unavailable", null, "unavailable", null, "unavailable", null])


func test_a_handler_may_disconnect_and_a_dropped_conversation_ends() -> void:
	await _connect()
	_mind.talk("You are Mara.")
	await until(func() -> bool: return _fake_server.received_of("end").size() == 1)
	_mind.model_status_changed.connect(_mind.stop_server)
	for repeat in 3:
		_fake_server.send({"type": "status"})
	await _mind.disconnected
	check(not _mind.is_connected_to_server())


func test_the_status_has_a_notice_for_the_player_or_an_empty_one() -> void:
	await _connect()
	_fake_server.send({"type": "status", "status": "loading", "progress": 0.5, "notice": "One moment."})
	await _mind.model_status_changed
	same([_mind.model_status.progress, _mind.model_status.notice], [0.5, "One moment."])
	await _catch_up()
	same(_mind.model_status.notice, "")


func test_a_started_server_outlasts_a_move_to_another_scene_and_ends_with_the_node() -> void:
	add_child(_fake_server)
	_mind = new_mind()
	_mind.server_command = ["sh", "-c", "echo %s; exec sleep 60" % _fake_server.url]
	_mind.start_server()
	await _mind.connected
	var pid: int = _mind._server._child.pid
	await frames(1)
	remove_child(_mind)
	await frames(2)
	_fake_server.add_child(_mind)
	await _catch_up()
	same([_mind._server._child.pid, warnings], [pid, PackedStringArray()])
	_mind.queue_free()
	await until(has_ended.bind(pid))


func _first_use(command: PackedStringArray) -> Node:
	if not _fake_server.is_inside_tree():
		add_child(_fake_server)
	var game: Node = load("res://first_use.gd").new()
	_mind = Tickmind.new()
	_mind.name = "Tickmind"
	_mind.server_command = command
	game.add_child(_mind)
	add_child(game)
	return game


func _is_unavailable(cause: String) -> bool:
	return _mind.model_status.get("status") == "unavailable" and cause in _mind.model_status.error


func _start_connecting() -> void:
	add_child(_fake_server)
	_mind = new_mind()
	same(_mind.load_policy(settings.keeper), "")
	_mind.url = _fake_server.url
	_mind.connect_to_server()


func _connect() -> void:
	_start_connecting()
	await _greet()


func _greet() -> void:
	await _mind.connected
	_send_policy("keeper")
	await _mind.decision_ready
	await frames(1)


func _send_policy(decision: String) -> void:
	var policy := FileAccess.get_file_as_string(settings[decision])
	_fake_server.send('{"type": "policy", "decision": "%s", "policy": %s}' % [decision, policy])


func _catch_up() -> void:
	_fake_server.send({"type": "status", "status": "ready", "stage": "caught up"})
	await until(func() -> bool: return _mind.model_status.get("stage") == "caught up")
