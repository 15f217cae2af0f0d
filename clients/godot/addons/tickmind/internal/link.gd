extends RefCounted
## The connection to a host: it greets, reconnects, and limits what each update reads. Its signals fire only inside
## [method poll].

signal opened
signal closed
signal received(type: String, message: Dictionary)

const Backoff := preload("backoff.gd")
const Events := preload("events.gd")
const Json := preload("json.gd")
const Socket := preload("socket.gd")
const Transport := preload("transport.gd")

const _PROTOCOL := 1
const _MAX_MESSAGE_BYTES := 4_000_000
const _GREETING_MS := 10_000
const _SILENCE_MS := 15_000  # the server repeats its status every 3 s
const _HUNG_MS := 30_000
const _FIRST_WORD_MS := 120_000
const _LONGEST_FRAME_MS := 1000  # the rest of a longer one is the game's own stall
const _READING_US := 2000  # what is left waits for the next update

## Whether the host has said hello.
var is_open := false
## Why there is no connection, or "".
var error := ""

var _events: Events
var _transport: Transport
var _is_transport_open := false
var _polled_ms := 0
var _silent_ms := 0
# Unlike the silence, this runs on from one try to the next.
var _until_hung_ms := _FIRST_WORD_MS
var _backoff: Backoff
var _lost := false
var _json := JSON.new()
# JSON.stringify leaves control characters raw, and writes a vertical tab as \v. Neither is JSON.
var _controls := RegEx.create_from_string(r"(?<!\\)((?:\\\\)*)\\v|[\x01-\x1f]")


func _init(events: Events) -> void:
	_events = events


func connect_to(url: String, token: String) -> void:
	use(Socket.new(url, token))


## It is opened by the next [method poll].
func use(transport: Transport) -> void:
	stop()
	_transport = transport
	_backoff = Backoff.new()
	_until_hung_ms = _FIRST_WORD_MS


## Disconnects, and does not reconnect.
func stop() -> void:
	_close()
	error = ""
	_transport = null


## Whether the server has said nothing for so long that new connections will not help.
func is_hung() -> bool:
	return _transport != null and _until_hung_ms < 0


func poll(now_ms: int) -> void:
	var frame_ms := clampi(now_ms - _polled_ms, 0, _LONGEST_FRAME_MS)
	_polled_ms = now_ms
	if _transport and _transport.can_hang_up():
		_silent_ms += frame_ms
		_until_hung_ms -= frame_ms
	if _is_transport_open:
		_transport.poll()
		_read()
	if _is_transport_open and _transport.is_closed():
		_fail("the connection was lost" if is_open else "no server let us in; is it running, and is the token right?")
	elif _is_transport_open and _silent_ms > (_SILENCE_MS if is_open else _GREETING_MS):
		_fail("the server has fallen silent" if is_open else "the server does not say hello")
	if _lost:
		_lost = false
		closed.emit()
	elif _transport and not _is_transport_open and _backoff.is_due():
		_open()


## Returns whether the message is on its way.
func send(message: Dictionary) -> bool:
	if not is_open or not _transport.can_send():
		return false
	# Unsorted, since the order of features and actions counts.
	var text := _controls.sub(JSON.stringify(message, "", false, true), "$1 ", true)
	if text.to_utf8_buffer().size() > _MAX_MESSAGE_BYTES:
		_events.warn('a "%s" was not sent, since it is over the limit of 4 MB' % message.type)
		return false
	if not _transport.send(text):
		_fail("the server does not take our messages")
	return is_open


func _open() -> void:
	_silent_ms = 0
	_is_transport_open = true
	var problem := _transport.open()
	if problem:
		_fail(problem)


func _read() -> void:
	var until_us := Time.get_ticks_usec() + _READING_US
	while _is_transport_open:  # a handler may disconnect
		var text: Variant = _transport.receive()
		if text == null:
			return
		_silent_ms = 0
		_until_hung_ms = _HUNG_MS
		if _json.parse(text) != OK or _json.data is not Dictionary:
			_events.warn("the host sent something that is no JSON object")
		elif is_open:
			received.emit(Json.text(_json.data, "type"), _json.data)
		else:
			_greet(_json.data)
		if Time.get_ticks_usec() > until_us:
			return


func _greet(hello: Dictionary) -> void:
	if Json.text(hello, "type") != "hello":
		_fail("the host does not say hello: " + Json.text(hello, "message"))
	elif Json.number(hello, "protocol") != _PROTOCOL:
		_fail("the host speaks protocol %s, and this addon %d" % [hello.get("protocol"), _PROTOCOL])
	else:
		is_open = true
		error = ""
		opened.emit()


func _fail(cause: String) -> void:
	error = cause
	_events.warn(cause)
	_close()
	_backoff.fail()
	if not _transport.can_hang_up():
		_transport = null


func _close() -> void:
	if _is_transport_open:
		_transport.close()
	_is_transport_open = false
	_lost = _lost or is_open
	is_open = false
