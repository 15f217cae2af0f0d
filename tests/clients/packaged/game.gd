extends Node
## The game of test_packaged_games.py, which describes its launches and what it prints.

const SAVE := "user://mara.json"
const ORDER := "Two ropes, please."
const SEEN := {"distance": 9.0, "stranger": true, "light": "dusk"}

var launch := OS.get_cmdline_user_args()[0]
var mind := Tickmind.new()
var mara: TickmindConversation


func _ready() -> void:
	add_child(mind)
	tell("before", mind.explain(&"guard", SEEN).source)
	await until(mind.is_connected_to_server)
	if launch != "quit-loading":
		await until(func() -> bool: return mind.model_status.get("status", "loading") != "loading")
		tell("status", mind.model_status.status)
		await guard()
		await shop()
	get_tree().quit()


func guard() -> void:
	if launch == "first":
		var ticket := mind.ask(&"guard", SEEN, 600.0, self)
		await ticket.finished
		tell("ticket", ticket.answer.source)
		tell("action", ticket.answer.action)
	elif launch == "second":
		await until(func() -> bool: return mind.explain(&"guard", SEEN).source == &"cache")
		tell("action", mind.decide(&"guard", SEEN).action)


func shop() -> void:
	var options := {"lore_files": ["elmsford.md"], "lines": ["Not now."]}
	if launch == "second":
		options.memory = JSON.parse_string(FileAccess.get_file_as_string(SAVE))
	mara = mind.talk("You are Mara, a gruff but fair shopkeeper.", options)
	mind.token_emitted.connect(func(_reply: TickmindReply, text: String) -> void: tell("token", text))
	if launch == "quit-speaking":
		mara.say("Tell me a long story.", {"max_tokens": 200, "seed": 1})
		await mind.token_emitted
		return
	if launch == "second":
		await say("Who keeps the key of the crypt?", {})
	else:
		var goods := {"item": ["potion", "rope"], "count": {"min": 1, "max": 20}}
		var selling := {"words": "sell goods to the player", "arguments": goods, "run": sell}
		selling.examples = [[ORDER, {"item": "rope", "count": 2}]]
		await say(ORDER, {"sell": selling})
	FileAccess.open(SAVE, FileAccess.WRITE).store_string(JSON.stringify(mara.memory))
	tell("saved", JSON.stringify(mara.memory))


func say(line: String, actions: Dictionary) -> void:
	var reply := mara.say(line, {"actions": actions, "max_tokens": 16, "seed": 1, "within": 600.0})
	await reply.finished
	tell("speaker", reply.source)
	tell("said", reply.text)
	for source: String in reply.sources:
		tell("lore", source)
	if reply.action:
		tell("result", reply.result)


func sell(arguments: Dictionary) -> String:
	var result := "You sold %s %s." % [arguments.count, arguments.item]
	tell("ran", result)
	return result


func until(holds: Callable) -> void:
	while not holds.call():
		await get_tree().process_frame


func tell(key: String, text: String) -> void:
	print(JSON.stringify([key, text]))
