extends RefCounted
## The WebSocket, which reconnects by itself. Its signals fire only inside [method poll].

signal opened
signal closed
signal received(type: String, message: Dictionary)

const Backoff := preload("backoff.gd")
const Events := preload("events.gd")
const Json := preload("json.gd")

const _PROTOCOL := 1
const _MAX_MESSAGE_BYTES := 4_000_000
const _BUFFER_BYTES := 8_000_000
const _MAX_QUEUED_MESSAGES := 16000
const _GREETING_MS := 5000
const _SILENCE_MS := 15_000  # the server repeats its status every 3 s
const _LONGEST_FRAME_MS := 1000  # the rest of a longer one is the game's own stall
const _READING_US := 2000  # what is left waits in the socket for the next update

## Whether the server has said hello.
var is_open := false
## Why there is no connection, or "".
var error := ""

var _events: Events
var _url: String
var _token: String
var _peer: WebSocketPeer
var _polled_ms := 0
var _silent_ms := 0
var _backoff: Backoff
var _lost := false
var _json := JSON.new()
# JSON.stringify leaves control characters raw, and writes a vertical tab as \v. Neither is JSON.
var _controls := RegEx.create_from_string(r"(?<!\\)((?:\\\\)*)\\v|[\x01-\x1f]")


func _init(events: Events) -> void:
	_events = events


func connect_to(url: String, token: String) -> void:
	stop()
	_token = token
	_backoff = Backoff.new()
	if url.begins_with("http://") or url.begins_with("https://"):
		_url = "ws" + url.trim_prefix("http").trim_suffix("/") + "/v1/ws?policy=2"
	else:
		_fail("the server's URL must begin with http:// or https://")


## Disconnects, and does not reconnect.
func stop() -> void:
	_close_socket()
	error = ""
	_url = ""


func poll(now_ms: int) -> void:
	_silent_ms += clampi(now_ms - _polled_ms, 0, _LONGEST_FRAME_MS)
	_polled_ms = now_ms
	if _peer:
		_peer.poll()
		_read()
	if _peer and _peer.get_ready_state() == WebSocketPeer.STATE_CLOSED:
		_fail("the connection was lost" if is_open else "no server let us in; is it running, and is the token right?")
	elif _peer and _silent_ms > (_SILENCE_MS if is_open else _GREETING_MS):
		_fail("the server has fallen silent" if is_open else "the server does not say hello")
	if _lost:
		_lost = false
		closed.emit()
	elif not _peer and _url and _backoff.is_due():
		_open_socket()


## Returns whether the message is on its way.
func send(message: Dictionary) -> bool:
	if not is_open or _peer.get_ready_state() != WebSocketPeer.STATE_OPEN:
		return false
	# Unsorted, since the order of features and actions counts.
	var bytes := _controls.sub(JSON.stringify(message, "", false, true), "$1 ", true).to_utf8_buffer()
	if bytes.size() > _MAX_MESSAGE_BYTES:
		_events.warn('a "%s" was not sent, since it is over the limit of 4 MB' % message.type)
		return false
	var full := _peer.get_current_outbound_buffered_amount() + bytes.size() > _BUFFER_BYTES
	if full or _peer.send(bytes, WebSocketPeer.WRITE_MODE_TEXT) != OK:
		_fail("the server does not take our messages")
	return is_open


func _open_socket() -> void:
	_peer = WebSocketPeer.new()
	_peer.inbound_buffer_size = _BUFFER_BYTES
	_peer.outbound_buffer_size = _BUFFER_BYTES
	_peer.max_queued_packets = _MAX_QUEUED_MESSAGES
	if _token:
		_peer.handshake_headers = ["Authorization: Bearer " + _token]
	_silent_ms = 0
	if _peer.connect_to_url(_url) != OK:
		_fail("the server's URL cannot be reached")


func _read() -> void:
	var until_us := Time.get_ticks_usec() + _READING_US
	while _peer and _peer.get_available_packet_count() > 0:  # a handler may disconnect
		_silent_ms = 0
		if _json.parse(_peer.get_packet().get_string_from_utf8()) != OK or _json.data is not Dictionary:
			_events.warn("the server sent something that is no JSON object")
		elif is_open:
			received.emit(Json.text(_json.data, "type"), _json.data)
		else:
			_greet(_json.data)
		if Time.get_ticks_usec() > until_us:
			return


func _greet(hello: Dictionary) -> void:
	if Json.text(hello, "type") != "hello":
		_fail("the server does not say hello: " + Json.text(hello, "message"))
	elif Json.number(hello, "protocol") != _PROTOCOL:
		_fail("the server speaks protocol %s, and this addon %d" % [hello.get("protocol"), _PROTOCOL])
	else:
		is_open = true
		error = ""
		opened.emit()


func _fail(cause: String) -> void:
	error = cause
	_events.warn(cause)
	_close_socket()
	_backoff.fail()


func _close_socket() -> void:
	if _peer:
		_peer.close(-1)  # at once, with no handshake to wait for
	_peer = null
	_lost = _lost or is_open
	is_open = false
