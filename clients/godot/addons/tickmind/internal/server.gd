extends RefCounted
## Keeps a server running as a child. Copying its files, starting it and killing it all block, so they are done on a
## worker thread.

signal started(url: String)
signal ended

const Backoff := preload("backoff.gd")
const Events := preload("events.gd")
const Paths := preload("paths.gd")

const _READ_BYTES := 65536
const _KEPT_BYTES := 1000
const _URL_MS := 120_000  # a virus scanner can hold up a first start for long
const _NOT_STARTED := 'the server "%s" did not start; install it, or give its full path in server_command'
# On Linux and macOS the child is Godot itself until the program replaces it, and says this if none does.
const _NO_PROGRAM := "Could not create child process"

## Why the server is not running, or "".
var error := ""

var _events: Events
var _command: PackedStringArray
var _backoff: Backoff
var _task := -1
# These three belong to the worker thread while there is a task. The child is as OS.execute_with_pipe gives it.
var _child := {}
var _paths := Paths.new()
var _resolved: PackedStringArray
var _is_outdated := false
var _has_url := false
var _started_ms := 0
var _first_line: PackedByteArray
var _log_tail: PackedByteArray


func _init(events: Events) -> void:
	_events = events


## Replaces the running server with [param command], an executable and the arguments that come before serve.
func run(command: PackedStringArray, arguments: PackedStringArray) -> void:
	stop()
	if command.is_empty() or not command[0]:
		_report("server_command is empty; it must name an executable")
		return
	var serve := PackedStringArray(["serve", "--port", "0", "--parent", str(OS.get_process_id())])
	_command = command + serve + arguments
	_backoff = Backoff.new()


func stop() -> void:
	error = ""
	_command = []
	_is_outdated = true
	_paths.is_cancelled = true


func poll(now_ms: int) -> void:
	if _task >= 0:
		if not WorkerThreadPool.is_task_completed(_task):
			return
		WorkerThreadPool.wait_for_task_completion(_task)
		_task = -1
		_started_ms = now_ms
	if _child and _is_outdated:
		_task = _kill()
	elif _child:
		_watch(now_ms)
	elif _command and _backoff.is_due():
		_start()


## Kills a server that has printed its URL, so that another is started.
func restart_hung() -> void:
	if _task < 0 and _child and _has_url and not _is_outdated:
		_fail('the server "%s" hangs, so it is started again' % _resolved[0])


## For when no poll will follow.
func close() -> void:
	stop()
	if _task >= 0:
		WorkerThreadPool.wait_for_task_completion(_task)
	if _child:
		_kill()


func _start() -> void:
	if _is_outdated or _paths.error:  # a restart does not read a model's files again
		_paths = Paths.new()
		_resolved = []
	_is_outdated = false
	_has_url = false
	_first_line.clear()
	_log_tail.clear()
	_task = WorkerThreadPool.add_task(_spawn.bind(_command), true)


func _spawn(command: PackedStringArray) -> void:
	if _resolved.is_empty():
		_resolved = _paths.resolve(command)
	var child := {}
	if not (_paths.error or _paths.is_cancelled):
		child = OS.execute_with_pipe(_resolved[0], _resolved.slice(1), false)
	_child = child if child else {"pid": 0}


func _kill() -> int:
	var pid: int = _child.pid
	_child = {}
	return WorkerThreadPool.add_task(OS.kill.bind(pid), true) if pid and OS.is_process_running(pid) else -1


func _watch(now_ms: int) -> void:
	if not _child.pid:
		_fail(_paths.error if _paths.error else _NOT_STARTED % _resolved[0])
		return
	var is_running := OS.is_process_running(_child.pid)  # asked first, so that its last words are read below
	_read_log(_drain(_child.stderr))
	var output := _drain(_child.stdio)
	if not is_running:
		_child.pid = 0  # the number may be another process's by now
		_fail(_cause_of_end())
	elif not _has_url:
		_read_url(output, now_ms)


func _read_log(output: PackedByteArray) -> void:
	if output:
		_log_tail = (_log_tail + output).slice(-_KEPT_BYTES)
		print_verbose(output.get_string_from_utf8().strip_edges())


func _read_url(output: PackedByteArray, now_ms: int) -> void:
	_first_line = (_first_line + output).slice(0, _KEPT_BYTES)
	var end := _first_line.find("\n".unicode_at(0))
	if end < 0:
		if now_ms - _started_ms > _URL_MS:
			_fail('the server "%s" did not print its URL' % _resolved[0])
		return
	var line := _first_line.slice(0, end).get_string_from_utf8().strip_edges()
	if line.begins_with("http://") or line.begins_with("https://"):
		_has_url = true
		error = ""
		started.emit(line)
	else:
		_fail('the server "%s" printed "%s" in place of its URL' % [_resolved[0], line])


func _cause_of_end() -> String:
	var last_words := _log_tail.get_string_from_utf8().strip_edges()
	if _NO_PROGRAM in last_words and not _has_url:
		return _NOT_STARTED % _resolved[0]
	var last_line := last_words.rsplit("\n", true, 1)[-1] if last_words else "it said nothing"
	return 'the server "%s" has ended: %s' % [_resolved[0], last_line]


func _fail(cause: String) -> void:
	_report(cause)
	_task = _kill()
	_backoff.fail()
	ended.emit()


func _report(cause: String) -> void:
	error = cause
	_events.warn(cause)


static func _drain(pipe: FileAccess) -> PackedByteArray:
	var waiting := mini(pipe.get_length(), _READ_BYTES)
	return pipe.get_buffer(waiting) if waiting > 0 else PackedByteArray()
