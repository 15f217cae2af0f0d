class_name Tickmind
extends Node
## A language model's decisions and dialogue, without waiting for it.
##
## Put one in a scene, or in a scene of its own as an autoload. No method waits for the model. Signals fire only
## inside this node's process step, which comes before other nodes'. While the tree is paused the node goes on, and
## its game time stands still.

## A ticket has its answer. For one that ends in any other way, see [signal TickmindTicket.finished].
signal answered(ticket: TickmindTicket)
## More of a reply.
signal token_emitted(reply: TickmindReply, text: String)
## A line to show while the character thinks.
signal filler_emitted(reply: TickmindReply, text: String)
## A reply is done or cancelled.
signal reply_finished(reply: TickmindReply)
## The server has taken up a decision. From now on, one that was followed or defined is known.
signal decision_ready(decision: StringName)
signal connected
signal disconnected
## [member model_status] has changed.
signal model_status_changed
## Something went wrong, and has been logged. Each message comes once.
signal warned(message: String)

enum Startup { ALONE, CONNECT, START_SERVER }

const _Choice := preload("internal/choice.gd")
const _Conversations := preload("internal/conversations.gd")
const _Data := preload("internal/data.gd")
const _Decision := preload("internal/decision.gd")
const _Decisions := preload("internal/decisions.gd")
const _Events := preload("internal/events.gd")
const _Explanation := preload("internal/explanation.gd")
const _Json := preload("internal/json.gd")
const _Link := preload("internal/link.gd")
const _Native := preload("internal/native.gd")
const _Paths := preload("internal/paths.gd")
const _Server := preload("internal/server.gd")
const _Stats := preload("internal/stats.gd")
const _Tickets := preload("internal/tickets.gd")

const _TOKEN_VARIABLE := "TICKMIND_TOKEN"
const _LEAST_TICK_MS := 4  # a game with no cap on its frame rate must not reach the server's limit on messages

## Files from [code]tickmind bake[/code], loaded when the node first enters the tree.
@export var policies: Array[JSON] = []
## What the node does when it first enters the tree. Alone, it uses the model in [code]res://tickmind[/code], if any.
@export var startup := Startup.ALONE
## For [method connect_to_server].
@export var url := "http://127.0.0.1:8473"
## For [method start_server]: an executable, and the arguments that come before [code]serve[/code].
@export var server_command: PackedStringArray = ["tickmind"]
## For [method start_server]: further arguments, such as decision files and [code]--model[/code]. Here and in
## [member server_command], a path may begin with [code]res://[/code] or [code]user://[/code].
@export var server_arguments: PackedStringArray = []

## For [method connect_to_server]. It is not exported, so that no scene ever holds it.
var token := OS.get_environment(_TOKEN_VARIABLE)
## For a loading screen: [code]model[/code], [code]status[/code], [code]stage[/code], [code]progress[/code],
## [code]error[/code], and [code]notice[/code], which is a sentence for the player. The status is
## [code]unavailable[/code] while the server or the native library cannot be had. Empty until a status comes.
var model_status := {}

var _events := _Events.new()
var _link := _Link.new(_events)
var _server := _Server.new(_events)
var _decisions := _Decisions.new(_link, _events)
var _tickets := _Tickets.new(_link, _events)
var _conversations := _Conversations.new(_link, _events)
var _no_answer := TickmindAnswer.new()
var _throttle := {}
var _has_started := false
var _has_chosen_host := false
var _game_s := 0.0
var _unsent_dt_s := 0.0
var _told_ms := 0


func _init() -> void:
	process_mode = PROCESS_MODE_ALWAYS
	process_priority = -1000
	_events.warned.connect(warned.emit)
	_decisions.policy_received.connect(decision_ready.emit)
	_tickets.answered.connect(answered.emit)
	_conversations.token_emitted.connect(token_emitted.emit)
	_conversations.filler_emitted.connect(filler_emitted.emit)
	_conversations.reply_finished.connect(reply_finished.emit)
	_server.started.connect(_link.connect_to.bind(OS.get_environment(_TOKEN_VARIABLE)))
	_server.ended.connect(_link.stop)
	_link.opened.connect(_on_opened)
	_link.closed.connect(_on_closed)
	_link.received.connect(_on_received)


# Unlike _enter_tree and _process, this is not replaced by a script that extends the node.
func _notification(what: int) -> void:
	match what:
		NOTIFICATION_ENTER_TREE when not _has_started:
			_start()
		NOTIFICATION_PROCESS:
			_update(0.0 if get_tree().paused else get_process_delta_time())
		NOTIFICATION_PREDELETE:
			_link.stop()
			_server.close()
			_tickets.close()
			_conversations.close()
			_events.close()


## Loads a policy.json, and returns what is wrong with it, or "". Reads the disk, so call it while loading.
func load_policy(path: String) -> String:
	return _warn_about(path, _decisions.load_file(path))


## Uses a decision that the server was started with. It is unknown until [signal decision_ready].
func follow(decision: StringName) -> void:
	_decisions.follow(decision)


## Gives the server the text of a decision file, whose own name, if it has one, must be [param decision]. It is
## unknown until [signal decision_ready].
func define(decision: StringName, toml: String) -> void:
	_decisions.define(decision, toml)


## The best answer that is to be had right now. [param allowed] is null or a list of actions.
## A vector's +y is north, which on a 2D screen is [code]Vector2(offset.x, -offset.y)[/code].
## The [param agent] keeps its answer for [param hold] game seconds, while that stays allowed. [param vary] draws the
## action from the probabilities, and one agent always draws the same in the same cell.
func decide(
	decision: StringName, state: Dictionary, allowed: Variant = null, agent: Variant = null, hold := 0.0, vary := false
) -> TickmindAnswer:
	var known: _Decision = _decisions.by_name.get(decision)
	if known == null:
		_decisions.find(decision)
		return _no_answer
	var answer: TickmindAnswer
	if vary or hold > 0.0:
		answer = known.decide_for(agent, state, allowed, hold, vary, _game_s)
	else:
		answer = known.decide(state, allowed)
	known.counts.sources[answer.source] += 1
	return answer


## The key of the candidate for which the action [param prefer] is likeliest, or null if there is none. Each candidate
## is a [Dictionary] of features, which is merged into the state. In a tie, the one whose numbers are nearest 0 wins.
func choose(
	decision: StringName, state: Dictionary, candidates: Dictionary, prefer: StringName, allowed: Variant = null
) -> Variant:
	var known := _decisions.find(decision)
	if known and prefer not in known.definition.actions:
		_events.warn('%s: prefer must be one of %s; got "%s"' % [decision, ", ".join(known.definition.actions), prefer])
		return null
	return _Choice.best(known, state, candidates, prefer, allowed) if known else null


## Which stage answers this state, and why: [code]cell[/code], [code]words[/code], [code]action[/code],
## [code]source[/code], [code]rule[/code], [code]why[/code] and [code]scores[/code]. It asks and counts nothing, and is
## empty for an unknown decision.
func explain(decision: StringName, state: Dictionary, allowed: Variant = null) -> Dictionary:
	var known := _decisions.find(decision)
	return _Explanation.of(known, state, allowed) if known else {}


## Counts since the start, as plain data that can go straight into JSON.
func stats() -> Dictionary:
	return _Stats.of(_decisions.by_name).merged({"time": _game_s, "tickets": _tickets.stats()})


## Asks the model. The ticket is stale after [param within] seconds of game time, or when the same [param agent] asks
## this decision about another cell or is freed. An agent that asks the same again keeps its ticket.
func ask(
	decision: StringName, state: Dictionary, within: float, agent: Variant = null, allowed: Variant = null
) -> TickmindTicket:
	return _tickets.ask(decision, _decisions.find(decision), state, within, agent, allowed)


## Asks ahead about a state that may come in [param within] seconds. It may be called in every frame, and does
## nothing while there is no server.
func expect(decision: StringName, state: Dictionary, within: float, likelihood := 1.0) -> void:
	var known := _decisions.find(decision)
	if known:
		_tickets.expect(known, state, within, likelihood)


## Asks ahead about every cell, or a spread of [param max_cells], on this and every later connection.
func prepare(decision: StringName, max_cells := 2000) -> void:
	_decisions.prepare(decision, max_cells)


## Reports the device's heat or battery, by the names of iOS or Android, by Android's numbers, or as
## [code]low_battery[/code]. It carries over to later connections.
func throttle(level: Variant) -> void:
	_throttle = {"type": "throttle", "level": level}
	_link.send(_throttle)


## Opens a conversation. [param options] may hold a saved [code]memory[/code], the writer's [code]lines[/code] and the
## other fields of the protocol's talk.
func talk(persona: String, options := {}) -> TickmindConversation:
	return _conversations.talk(persona, options)


## Connects to [member url], and again whenever the connection is lost. Stops any server that this node started.
func connect_to_server() -> void:
	stop_server()
	_link.connect_to(url, token)


## Runs a GGUF file in the game's own process, in place of any server. It loads in the background. With 0
## [param threads] the library chooses, and with an empty [param store] no answers are kept for the next launch.
func load_model(path := _Data.MODEL, threads := 0, store := _Data.STORE) -> void:
	stop_server()
	_link.use(_Native.new(_Paths.outside_pack(path), threads, _Paths.outside_pack(store) if store else ""))


## Starts a server of its own and connects to it. It is started again if it dies or hangs, and ends with this node.
func start_server() -> void:
	stop_server()
	_server.run(server_command, server_arguments)


## Disconnects, and stops any server that this node started. The game goes on alone, with what it has learned.
## It also unloads the model of [method load_model], which can take 200 ms.
func stop_server() -> void:
	_has_chosen_host = true
	_server.stop()
	_link.stop()
	if model_status:  # at once, or code that waits for the next server would act on the last one's status
		model_status = {}
		_events.post(model_status_changed.emit)


func is_connected_to_server() -> bool:
	return _link.is_open


func _start() -> void:
	_has_started = true
	set_process(true)
	var packaged := _Data.policies()
	for decision in packaged:
		if not _decisions.by_name.has(decision):
			load_policy(packaged[decision])
	for policy in policies:
		if policy:
			_warn_about(policy.resource_path, _decisions.load_policy(policy.data))
	if startup == Startup.CONNECT:
		connect_to_server()
	elif startup == Startup.START_SERVER:
		start_server()
	elif not _has_chosen_host and FileAccess.file_exists(_Paths.outside_pack(_Data.MODEL)):
		load_model()


func _update(delta: float) -> void:
	var now_ms := Time.get_ticks_msec()
	_game_s += delta
	_unsent_dt_s += delta
	_tickets.advance(_game_s, now_ms)
	if now_ms - _told_ms >= _LEAST_TICK_MS:  # before any handler asks, or this frame would count against its ticket
		_link.send({"type": "tick", "dt": _unsent_dt_s})
		_decisions.send_reports(now_ms)
		_unsent_dt_s = 0.0
		_told_ms = now_ms
	if _link.is_hung():
		_server.restart_hung()
	_server.poll(now_ms)
	_link.poll(now_ms)
	if _failure() and _failure() != model_status.get("error"):
		_set_status(_status_alone())
	_events.flush()


func _warn_about(path: String, problem: String) -> String:
	if problem:
		problem = "%s: %s" % [path, problem]
		_events.warn(problem)
	return problem


func _on_opened() -> void:
	if _throttle:
		_link.send(_throttle)
	connected.emit()


func _on_closed() -> void:
	model_status = _status_alone()
	disconnected.emit()
	model_status_changed.emit()


func _on_status(message: Dictionary) -> void:
	var status := _read_status(message)
	_tickets.note_model(status.status == "ready")
	_set_status(status)


func _set_status(status: Dictionary) -> void:
	if status != model_status:
		model_status = status
		model_status_changed.emit()


func _failure() -> String:
	return _server.error if _server.error else _link.error


func _status_alone() -> Dictionary:
	return _read_status({"status": "unavailable", "error": _failure()}) if _failure() else {}


static func _read_status(message: Dictionary) -> Dictionary:
	var status := {"progress": _Json.number(message, "progress", 0.0)}
	for key: String in ["model", "status", "stage", "error", "notice"]:
		status[key] = _Json.text(message, key)
	return status


func _on_received(type: String, message: Dictionary) -> void:
	match type:
		"policy", "cells", "student", "rules":
			_decisions.receive(type, message)
		"answer":
			_tickets.receive(message)
		"filler", "call", "token", "said", "memory":
			_conversations.receive(type, message)
		"status":
			_on_status(message)
		"error":
			_events.warn("the host refused a message: " + _Json.text(message, "message"))
			_tickets.receive(message)
			_conversations.receive(type, message)
