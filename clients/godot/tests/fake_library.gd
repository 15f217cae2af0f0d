extends RefCounted
## The methods of the extension's TickmindNative. It says hello, and then only what a test tells it to.

const Native := preload("../addons/tickmind/internal/native.gd")

var options: String
var is_open := false
var said: Array[String] = ['{"type": "hello", "protocol": 1}']
var heard: Array[String] = []


## Does what [method Tickmind.load_model] does, with this in the extension's place.
func load_into(mind: Tickmind, threads := 0, store := "") -> void:
	var transport := FakeNative.new("model.gguf", threads, store)
	transport.library = self
	mind.stop_server()
	mind._link.use(transport)


func open(given: String) -> bool:
	options = given
	is_open = true
	return true


func send(message: String) -> void:
	heard.append(message)


func poll() -> String:
	return said.pop_front() if said else ""


func close() -> void:
	is_open = false


class FakeNative:
	extends Native

	var library: RefCounted

	func _instantiate() -> RefCounted:
		return library
