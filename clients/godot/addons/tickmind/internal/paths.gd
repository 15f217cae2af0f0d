extends RefCounted
## Turns res:// and user:// paths into ones that another program can open. An exported game's res:// files are inside
## its pack, so they are copied out. That blocks, so it is for a worker thread.

const _COPIES := "user://tickmind/res"
const _CHUNK_BYTES := 1 << 20
const _EXECUTABLE := 0b111_101_101

## Set from any thread, it ends a copy that is under way.
var is_cancelled := false
## Why a file could not be copied, or "".
var error := ""

var _path_at_end := RegEx.create_from_string(r"^(--[\w-]+=)?((?:res|user)://.*)$")


## The same command with real paths, also where one follows [code]--option=[/code].
func resolve(command: PackedStringArray) -> PackedStringArray:
	var resolved := PackedStringArray([_program(command[0])])
	for argument in command.slice(1):
		var found := _path_at_end.search(argument)
		resolved.append(found.get_string(1) + _real(found.get_string(2)) if found else argument)
	return resolved


## Where a file lies that is never packed: in an exported game, res:// is the folder of the executable.
static func outside_pack(path: String) -> String:
	var global := ProjectSettings.globalize_path(path)
	return global if global.is_absolute_path() else _beside_game(path)


func _program(path: String) -> String:
	if OS.get_name() == "Windows" and path.is_absolute_path() and not path.get_extension():
		path += ".exe"
	if _is_packed(path):
		var folder := path.get_base_dir()  # a frozen server needs the files beside it
		_copy(path if folder == "res://" else folder)
		if OS.get_name() != "Windows":
			FileAccess.set_unix_permissions(_copy_of(path), _EXECUTABLE)
		return _copy_of(path)
	return _real(path) if _path_at_end.search(path) else path


func _real(path: String) -> String:
	if _is_packed(path):
		_copy(path)
		return _copy_of(path)
	return outside_pack(path)


func _copy(path: String) -> void:
	if is_cancelled or error:
		return
	if not DirAccess.dir_exists_absolute(path):
		_copy_file(path, _copy_of(path))
		return
	var packed := _entries(path)
	for entry in _entries(_copy_of(path)):
		if entry not in packed:  # it is from an earlier version of the game
			_remove(_copy_of(path).path_join(entry))
	for entry in packed:
		_copy(path.path_join(entry))


func _copy_file(path: String, copy: String) -> void:
	var source := FileAccess.open(path, FileAccess.READ)
	if source and _is_same(source, FileAccess.open(copy, FileAccess.READ)):
		return
	var partial := copy + ".partial"
	DirAccess.make_dir_recursive_absolute(copy.get_base_dir())
	if not (source and _write(source, partial) and DirAccess.rename_absolute(partial, copy) == OK):
		DirAccess.remove_absolute(partial)
		error = "%s cannot be copied to %s; is the disk full or read-only?" % [path, copy]


func _is_same(source: FileAccess, copy: FileAccess) -> bool:
	if copy == null or copy.get_length() != source.get_length():
		return false
	for offset in range(0, source.get_length(), _CHUNK_BYTES):
		if is_cancelled or source.get_buffer(_CHUNK_BYTES) != copy.get_buffer(_CHUNK_BYTES):
			return false
	return true


func _write(source: FileAccess, path: String) -> bool:
	var copy := FileAccess.open(path, FileAccess.WRITE)
	if copy == null:
		return false
	source.seek(0)
	for offset in range(0, source.get_length(), _CHUNK_BYTES):
		if is_cancelled or not copy.store_buffer(source.get_buffer(_CHUNK_BYTES)):
			return false
	copy.flush()
	return copy.get_length() == source.get_length()


# A game that runs from its project's folder has no pack. What was shipped beside an exported one needs no copy.
static func _is_packed(path: String) -> bool:
	if not path.begins_with("res://") or ProjectSettings.globalize_path(path).is_absolute_path():
		return false
	return _exists(path) and not _exists(_beside_game(path))


static func _beside_game(path: String) -> String:
	return OS.get_executable_path().get_base_dir().path_join(path.trim_prefix("res://"))


static func _copy_of(path: String) -> String:
	return ProjectSettings.globalize_path(_COPIES.path_join(path.trim_prefix("res://")))


static func _exists(path: String) -> bool:
	return FileAccess.file_exists(path) or DirAccess.dir_exists_absolute(path)


static func _entries(path: String) -> PackedStringArray:
	var folder := DirAccess.open(path)
	if folder == null:
		return []
	folder.include_hidden = true
	return folder.get_files() + folder.get_directories()


static func _remove(path: String) -> void:
	if DirAccess.remove_absolute(path) != OK:  # a folder must be emptied first
		for entry in _entries(path):
			_remove(path.path_join(entry))
		DirAccess.remove_absolute(path)
