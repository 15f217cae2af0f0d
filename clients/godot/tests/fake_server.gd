extends Node
## A WebSocket server on a free port of loopback that says only what a test tells it to.

var hello := {"type": "hello", "protocol": 1}
var received: Array[Dictionary] = []
var url: String

var _listener := TCPServer.new()
var _peer: WebSocketPeer
var _has_greeted := false


func _init() -> void:
	process_mode = PROCESS_MODE_ALWAYS
	_listener.listen(0, "127.0.0.1")
	url = "http://127.0.0.1:%d" % _listener.get_local_port()


func _process(_delta: float) -> void:
	if _listener.is_connection_available():
		_peer = WebSocketPeer.new()
		_peer.outbound_buffer_size = 1 << 24
		_peer.accept_stream(_listener.take_connection())
		_has_greeted = false
	if _peer == null:
		return
	_peer.poll()
	if not _has_greeted and _peer.get_ready_state() == WebSocketPeer.STATE_OPEN:
		_has_greeted = true
		send(hello)
	while _peer.get_available_packet_count() > 0:
		received.append(JSON.parse_string(_peer.get_packet().get_string_from_utf8()))


func send(message: Variant) -> void:
	_peer.send_text(message if message is String else JSON.stringify(message, "", false))


func drop_connection() -> void:
	_peer.close(-1)
	_peer = null


func received_of(type: String) -> Array[Dictionary]:
	return received.filter(func(message: Dictionary) -> bool: return message.type == type)
