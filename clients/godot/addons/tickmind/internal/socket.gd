extends "transport.gd"
## A WebSocket to a server.

const _BUFFER_BYTES := 8_000_000
const _MAX_QUEUED_MESSAGES := 16000

var _url: String
var _token: String
var _peer: WebSocketPeer


func _init(url: String, token: String) -> void:
	_url = url
	_token = token


func can_hang_up() -> bool:
	return true


func open() -> String:
	if not (_url.begins_with("http://") or _url.begins_with("https://")):
		return "the server's URL must begin with http:// or https://"
	_peer = WebSocketPeer.new()
	_peer.inbound_buffer_size = _BUFFER_BYTES
	_peer.outbound_buffer_size = _BUFFER_BYTES
	_peer.max_queued_packets = _MAX_QUEUED_MESSAGES
	if _token:
		_peer.handshake_headers = ["Authorization: Bearer " + _token]
	var address := "ws" + _url.trim_prefix("http").trim_suffix("/") + "/v1/ws?policy=2"
	return "" if _peer.connect_to_url(address) == OK else "the server's URL cannot be reached"


func poll() -> void:
	_peer.poll()


func is_closed() -> bool:
	return _peer.get_ready_state() == WebSocketPeer.STATE_CLOSED


func can_send() -> bool:
	return _peer.get_ready_state() == WebSocketPeer.STATE_OPEN


func send(text: String) -> bool:
	var bytes := text.to_utf8_buffer()
	var has_room := _peer.get_current_outbound_buffered_amount() + bytes.size() <= _BUFFER_BYTES
	return has_room and _peer.send(bytes, WebSocketPeer.WRITE_MODE_TEXT) == OK


func receive() -> Variant:
	if _peer.get_available_packet_count() == 0:
		return null
	return _peer.get_packet().get_string_from_utf8()


func close() -> void:
	if _peer:
		_peer.close(-1)  # at once, with no handshake to wait for
	_peer = null
