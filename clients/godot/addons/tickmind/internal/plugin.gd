@tool
extends EditorPlugin
## Puts every policy and decision file into exported games. Godot exports no TOML by itself, and an export of selected
## scenes would miss a policy that a script loads by its path. Puts the model's files beside the executable.

const Data := preload("data.gd")

var _export := DecisionExport.new()


func _enter_tree() -> void:
	add_export_plugin(_export)


func _exit_tree() -> void:
	remove_export_plugin(_export)


class DecisionExport:
	extends EditorExportPlugin

	# Every decision has actions. Other TOML files are left out, since a tool's settings may hold secrets.
	var _actions_key := RegEx.create_from_string(r"""(?m)^[ \t\[]*["']?actions["']?[ \t]*[=.\]]""")

	func _get_name() -> String:
		return "tickmind"

	func _export_begin(features: PackedStringArray, _is_debug: bool, _path: String, _flags: int) -> void:
		var files := EditorInterface.get_resource_filesystem()
		_add_files(files.get_filesystem())
		if files.get_filesystem_path(Data.FOLDER) == null:  # a .gdignore hides it from the editor
			for path: String in Data.policies().values():
				add_file(path, FileAccess.get_file_as_bytes(path), false)
		if "pc" in features and FileAccess.file_exists(Data.MODEL):
			_add_loose_files("Contents/MacOS/tickmind" if "macos" in features else "tickmind")

	func _export_file(path: String, _type: String, _features: PackedStringArray) -> void:
		if _is_ours(path) or _is_loose(path):
			skip()  # it is in already, or beside the game

	func _add_loose_files(target: String) -> void:
		for entry in DirAccess.get_files_at(Data.FOLDER) + DirAccess.get_directories_at(Data.FOLDER):
			var path := Data.FOLDER.path_join(entry)
			if Data.is_loose(path):
				add_shared_object(path, [], target)

	func _add_files(folder: EditorFileSystemDirectory) -> void:
		for file in DirAccess.get_files_at(folder.get_path()):  # whether the editor lists TOML depends on its settings
			var path := folder.get_path().path_join(file)
			if _is_ours(path) and not _is_loose(path):
				add_file(path, FileAccess.get_file_as_bytes(path), false)
		for index in folder.get_subdir_count():
			_add_files(folder.get_subdir(index))

	func _is_loose(path: String) -> bool:
		return Data.is_loose(path) and FileAccess.file_exists(Data.MODEL)

	func _is_ours(path: String) -> bool:
		if path.get_extension().to_lower() == "toml":
			return _actions_key.search(FileAccess.get_file_as_string(path)) != null
		return path.ends_with("policy.json")
