extends SceneTree
## The engine's half of benchmarks/godot.py. It prints what it measured as one line of JSON.

const _CALLS := 20_000
const _ROUNDS := 7
const _AFTER_KILL_S := 10.0
const _OPEN_TICKETS := 8  # so that the model never waits for the next frame
const _PROBE := """
prompt = "You are a guard. Raise the alarm if you see many strangers."
fallback = "wait"
features = { strangers = { type = "text" } }
actions = { alarm = "raise the alarm", wait = "wait" }
"""

var _settings: Dictionary
var _starts_s: Array[float] = []
var _costs_ms: Array[float] = []
var _clients_ms: Array[float] = []
var _arrivals := {}
var _start_us: int
var _asked := 0


func _initialize() -> void:
	_settings = JSON.parse_string(OS.get_cmdline_user_args()[0])
	await process_frame
	var results: Dictionary = await call(_settings.part)
	print(JSON.stringify(results, "", false, true))
	quit()


func decide() -> Dictionary:
	var keeper := func() -> Dictionary: return {"ball": randf() * 6 - 3, "shooter": 20, "kick": "a header"}
	var spots := _states(_spot, 200)
	return {
		"table, 3 features": _time(_settings.keeper, "keeper", _states(keeper, 200), "cache"),
		"table, 6 features": _time(_settings.table, "field", spots, "cache"),
		"table, 6 features, masked": _time(_settings.table, "field", spots, "cache", ["left", "stay"]),
		"student, cells met lately": _time(_settings.student, "field", spots, "student"),
		"student, ever new cells": _time(_settings.student, "field", _states(_spot, _CALLS), "student"),
	}


## The sample, with the model kept busy by one ticket after another, and by a line to the shepherd every ten seconds.
func sample() -> Dictionary:
	var meadow: Meadow = load("res://sample/meadow.tscn").instantiate()
	root.add_child(meadow)
	var mind := meadow.mind
	mind.server_command = _settings.command
	mind.server_arguments = _settings.arguments
	mind.define("probe", _PROBE)
	mind.start_server()
	while mind.model_status.get("status") != "ready":
		if mind.model_status.get("error"):
			return {"error": mind.model_status.error}
		await process_frame
	await mind.ask("probe", {"strangers": "none"}, 600.0).finished
	_watch_frames(mind.process_priority)
	_probe(mind)
	await _play(meadow)
	var killed := _starts_s.size()
	var killer := WorkerThreadPool.add_task(OS.execute.bind("kill", ["-9", mind._server._child.pid]), true)
	await mind.disconnected
	await mind.connected
	await create_timer(_AFTER_KILL_S).timeout
	WorkerThreadPool.wait_for_task_completion(killer)
	return {"starts_s": _starts_s, "costs_ms": _costs_ms, "clients_ms": _clients_ms, "killed": killed, "got": _arrivals}


## The sample with no model, and then with the native library's, which is kept busy in the same way.
func native() -> Dictionary:
	var meadow: Meadow = load("res://sample/meadow.tscn").instantiate()
	root.add_child(meadow)
	var mind := meadow.mind
	await create_timer(1.0).timeout  # the first frames are slow
	_watch_frames(mind.process_priority)
	var spans := {"no model": await _play(meadow)}
	mind.define("probe", _PROBE)
	mind.load_model(_settings.model, _settings.threads, "")
	while mind.model_status.get("status") != "ready":
		if mind.model_status.get("error"):
			return {"error": mind.model_status.error}
		await process_frame
	await mind.ask("probe", {"strangers": "none"}, 600.0).finished
	var tokens: Array[String] = []
	mind.token_emitted.connect(func(_reply: TickmindReply, text: String) -> void: tokens.append(text))
	for index in _OPEN_TICKETS:
		_probe(mind)
	spans.saturated = await _play(meadow)
	var counts := {"answers": _arrivals.size(), "tokens": tokens.size()}
	return counts.merged({"starts_s": _starts_s, "clients_ms": _clients_ms, "spans": spans})


## Returns the first frame and the one after the last.
func _play(meadow: Meadow) -> Array[int]:
	var first := _starts_s.size()
	for start_s in range(0, _settings.seconds, 10):
		meadow.get_node("%Line").text_submitted.emit("How is the flock?")
		await create_timer(minf(10.0, _settings.seconds - start_s)).timeout
	return [first, _starts_s.size()]


func _probe(mind: Tickmind) -> void:
	while mind.is_connected_to_server():
		_asked += 1
		var strangers := str(_asked)
		var ticket := mind.ask("probe", {"strangers": strangers}, 600.0)
		await ticket.finished
		if ticket.answer:
			_arrivals[strangers] = Time.get_unix_time_from_system()


func _watch_frames(priority: int) -> void:
	var since_start_ms := func() -> float: return (Time.get_ticks_usec() - _start_us) / 1000.0
	root.add_child(Marker.new(priority - 1, _begin_frame))
	root.add_child(Marker.new(priority + 1, func() -> void: _clients_ms.append(since_start_ms.call())))
	root.add_child(Marker.new(1000, func() -> void: _costs_ms.append(since_start_ms.call())))


func _begin_frame() -> void:
	_start_us = Time.get_ticks_usec()
	_starts_s.append(Time.get_unix_time_from_system())


## Microseconds a call in the best round, with the loop included; -1 if the answers have another source.
func _time(policy: String, name: StringName, states: Array[Dictionary], source: String, mask: Variant = null) -> float:
	var mind := Tickmind.new()
	var problem := mind.load_policy(policy)
	var best_us := INF
	for attempt in _ROUNDS:
		var start_us := Time.get_ticks_usec()
		for index in _CALLS:
			mind.decide(name, states[index % states.size()], mask)
		best_us = minf(best_us, float(Time.get_ticks_usec() - start_us) / _CALLS)
	var is_fair := states.all(func(state: Dictionary) -> bool: return mind.decide(name, state).source == source)
	mind.free()
	return best_us if is_fair and not problem else -1.0


static func _states(draw: Callable, count: int) -> Array[Dictionary]:
	var states: Array[Dictionary] = []
	for index in count:
		states.append(draw.call())
	return states


static func _spot() -> Dictionary:
	var spot := {"x": randf() * 20, "y": randf() * 20, "noise": randf() * 5, "side": ["a", "b", "c"].pick_random()}
	return spot.merged({"lit": randf() < 0.5, "at": Vector2(randfn(0, 5), randfn(0, 5))})


## Calls back at its place in each frame's process step.
class Marker:
	extends Node

	var _mark: Callable

	func _init(priority: int, mark: Callable) -> void:
		process_priority = priority
		_mark = mark

	func _process(_delta: float) -> void:
		_mark.call()
