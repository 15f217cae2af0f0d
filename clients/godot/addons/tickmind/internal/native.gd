extends "transport.gd"
## The native library, which runs the model in the game's own process.

# Never written as a type, or no script of the addon would parse where the extension is missing.
const _CLASS := &"TickmindNative"
const _METHODS: Array[StringName] = [&"open", &"send", &"poll", &"close"]
const _ADVICE := "`tickmind package` puts one for each platform in res://addons/tickmind/native"

var _options := {}
var _library: RefCounted


## The paths are real ones. With 0 threads the library chooses, and with no store it keeps nothing.
func _init(model: String, threads: int, store: String) -> void:
	_options.model = model
	if threads > 0:
		_options.threads = threads
	if store:
		_options.store = store


func open() -> String:
	var library := _instantiate()
	if library == null:
		return "the native library is missing, or did not load on %s; %s" % [OS.get_name(), _ADVICE]
	for method in _METHODS:
		if not library.has_method(method):
			return 'the native library lacks "%s"; %s' % [method, _ADVICE]
	if not library.call(&"open", JSON.stringify(_options)):
		return "the native library is out of memory"
	_library = library
	return ""


func send(text: String) -> bool:
	_library.call(&"send", text)
	return true


func receive() -> Variant:
	var text: Variant = _library.call(&"poll")
	return text if text else null


func close() -> void:
	if _library:
		_library.call(&"close")
	_library = null


func _instantiate() -> RefCounted:
	return ClassDB.instantiate(_CLASS) if ClassDB.class_exists(_CLASS) else null
