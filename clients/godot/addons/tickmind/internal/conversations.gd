extends RefCounted
## The open conversations, and the replies that are under way.

signal token_emitted(reply: TickmindReply, text: String)
signal filler_emitted(reply: TickmindReply, text: String)
signal reply_finished(reply: TickmindReply)

const Actions := preload("actions.gd")
const Events := preload("events.gd")
const Json := preload("json.gd")
const Link := preload("link.gd")
const Status := TickmindReply.Status

const _TALK_OPTIONS := [
	"memory", "world", "lore", "lore_files", "lines", "fillers", "deflections", "moderation", "window", "on_device"
]
const _SAY_OPTIONS := ["context", "actions", "max_tokens", "temperature", "top_p", "seed", "stop", "hard", "within"]
const _MAX_WAITING_NOTES := 256
const _MAX_REPLY_CHARS := 1_000_000

var _link: Link
var _events: Events
var _issued := 0
var _is_closed := false
# Weak, so that a character who leaves with a scene takes its conversation along.
var _by_id: Dictionary[String, WeakRef] = {}
var _replies: Dictionary[String, TickmindReply] = {}


func _init(link: Link, events: Events) -> void:
	_link = link
	_events = events
	link.opened.connect(_on_opened)
	link.closed.connect(_on_closed)


func talk(persona: String, options: Dictionary) -> TickmindConversation:
	var conversation := TickmindConversation.new()
	conversation._conversations = self
	conversation._id = _next_id()
	conversation._opening = _checked(options, _TALK_OPTIONS)
	conversation.memory = Json.table(conversation._opening, "memory")
	if conversation._opening.get("memory", {}) is not Dictionary:
		_events.warn("a conversation starts afresh, since its memory is no Dictionary")
	conversation._opening.erase("memory")
	for key: String in ["lore", "lore_files"]:
		if conversation._opening.get(key) is String:
			conversation._opening[key] = [conversation._opening[key]]
	conversation._opening.merge({"type": "talk", "talk": conversation._id, "persona": persona})
	_by_id[conversation._id] = weakref(conversation)
	_open(conversation)
	return conversation


func say(conversation: TickmindConversation, text: String, options: Dictionary) -> TickmindReply:
	_interrupt(conversation._id)
	var reply := TickmindReply.new()
	reply.conversation = conversation
	if _is_closed:
		reply.status = Status.CANCELLED
		return reply
	reply._id = _next_id()
	_replies[reply._id] = reply
	var message := _checked(options, _SAY_OPTIONS).merged({"type": "say", "id": reply._id, "text": text})
	reply._actions = Actions.new(Json.table(message, "actions"))
	if message.get("actions") is Dictionary:
		message.actions = reply._actions.form
	if not _send(conversation, message):
		_events.post(_say_written_line.bind(reply))
	return reply


func note(conversation: TickmindConversation, text: String) -> void:
	if _send(conversation, {"type": "note", "text": text}):
		return
	conversation._waiting_notes.append(text)
	if conversation._waiting_notes.size() > _MAX_WAITING_NOTES:
		conversation._waiting_notes.pop_front()
		_events.warn("more than %d notes wait for a server, so the oldest are dropped" % _MAX_WAITING_NOTES)


func warm(conversation: TickmindConversation, context: String, actions: Dictionary) -> void:
	var message := {"type": "warm"}
	if context:
		message.context = context
	if actions:
		message.actions = Actions.new(Json.with_integers(actions)).form
	_send(conversation, message)


func end(id: String) -> void:
	_interrupt(id)
	if _by_id.erase(id):
		_link.send({"type": "end", "talk": id})


func cancel(reply: TickmindReply) -> void:
	if _close(reply, Status.CANCELLED):
		_link.send({"type": "cancel", "id": reply._id})
		_events.post(_emit_finished.bind(reply))


## A reply refers to its conversation, and that to this, so those under way would never be freed.
func close() -> void:
	_is_closed = true
	for reply: TickmindReply in _replies.values():
		cancel(reply)


func receive(type: String, message: Dictionary) -> void:
	if type == "memory":
		var held: WeakRef = _by_id.get(Json.text(message, "talk"))
		if held and Json.table(message, "memory"):
			held.get_ref().memory = message.memory
			held.get_ref()._unsettled_results.erase(Json.text(message, "settled"))
		return
	var reply: TickmindReply = _replies.get(Json.text(message, "id"))
	if reply == null:
		return
	var text := Json.text(message, "text")
	if type in ["token", "said"]:
		_read_action(reply, message)
	match type:
		"call" when reply._actions:
			_perform(reply, message)
		"filler":
			filler_emitted.emit(reply, text)
		"token" when reply.text.length() > _MAX_REPLY_CHARS:
			cancel(reply)
		"token":
			_add_token(reply, text, Json.texts(message, "sentences"))
		"said":
			if message.get("text") is String:
				reply.text = text
			for sentence in Json.texts(message, "sentences"):
				reply._add_sentence(sentence)
			reply.sources = Json.texts(message, "sources")
			reply.source = Json.text(message, "source")
			_finish(reply, Status.DONE if Json.text(message, "status") == "done" else Status.CANCELLED)
		"error" when reply.text.is_empty():
			_say_written_line(reply)
		"error":
			_finish(reply, Status.CANCELLED)


func _read_action(reply: TickmindReply, message: Dictionary) -> void:
	if Json.text(message, "action"):
		reply.action = message.action
		reply.arguments = Json.with_integers(Json.table(message, "arguments"))


## The game's function may cancel the reply, or disconnect. What it did is kept all the same.
func _perform(reply: TickmindReply, message: Dictionary) -> void:
	var actions := reply._actions
	reply._actions = null
	_read_action(reply, message)
	var result: Variant = actions.run(reply.action, reply.arguments.duplicate(), _events)
	var outcome := {"type": "result", "id": reply._id}
	if result == null:
		reply.action = &""
		reply.arguments = {}
		outcome.failed = true
	elif result.strip_edges():
		reply.result = result
		outcome.text = result
		if reply.conversation._unsettled_results.size() < _MAX_WAITING_NOTES:
			reply.conversation._unsettled_results[reply._id] = result
	if not _link.send(outcome):
		cancel(reply)  # or it would wait for ever


func _open(conversation: TickmindConversation) -> void:
	if not _link.is_open:
		return
	var saved := {"memory": Json.with_integers(conversation.memory)} if conversation.memory else {}
	_link.send(conversation._opening.merged(saved))
	var notes := conversation._unsettled_results.values() + conversation._waiting_notes
	conversation._unsettled_results = {}
	conversation._waiting_notes = []
	for text: String in notes:
		note(conversation, text)


func _send(conversation: TickmindConversation, message: Dictionary) -> bool:
	return _by_id.has(conversation._id) and _link.send(message.merged({"talk": conversation._id}))


func _interrupt(id: String) -> void:
	for reply: TickmindReply in _replies.values():
		if reply.conversation._id == id:
			cancel(reply)


func _say_written_line(reply: TickmindReply) -> void:
	if not _replies.has(reply._id):
		return
	var lines := Json.list(reply.conversation._opening, "lines")
	reply.source = &"writer"
	reply.conversation._lines_said += 1
	_add_token(reply, str(lines[(reply.conversation._lines_said - 1) % lines.size()]) if lines else "...")
	_finish(reply, Status.DONE)


func _add_token(reply: TickmindReply, text: String, sentences := PackedStringArray()) -> void:
	reply.status = Status.SPEAKING
	reply.text += text
	for sentence in sentences:
		reply._add_sentence(sentence)
	token_emitted.emit(reply, text)


func _finish(reply: TickmindReply, status: Status) -> void:
	if _close(reply, status):
		_emit_finished(reply)


func _close(reply: TickmindReply, status: Status) -> bool:
	if not _replies.erase(reply._id):
		return false
	reply._end(status)
	return true


func _emit_finished(reply: TickmindReply) -> void:
	reply_finished.emit(reply)
	reply.finished.emit()


func _checked(options: Dictionary, known: Array) -> Dictionary:
	var fields := {}
	for key: Variant in options:
		var value: Variant = options[key]
		if str(key) in known:
			fields[str(key)] = Json.with_integers(Array(value) if value is PackedStringArray else value)
		else:
			_events.warn('the option "%s" is unknown; expected %s' % [key, ", ".join(known)])
	return fields


func _next_id() -> String:
	_issued += 1
	return "c%d" % _issued


func _on_opened() -> void:
	for held: WeakRef in _by_id.values():
		_open(held.get_ref())


func _on_closed() -> void:
	for reply: TickmindReply in _replies.values():
		_events.post(_finish.bind(reply, Status.CANCELLED))
