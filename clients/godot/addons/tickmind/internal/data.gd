extends RefCounted
## The data folder that `tickmind package` writes.

const FOLDER := "res://tickmind"
const MODEL := FOLDER + "/model.gguf"
const STORE := "user://tickmind.db"

const _POLICY_SUFFIX := ".policy.json"


## Their paths, by the name of their decision.
static func policies() -> Dictionary[String, String]:
	var found: Dictionary[String, String] = {}
	if DirAccess.dir_exists_absolute(FOLDER):
		for file in DirAccess.get_files_at(FOLDER):
			if file.ends_with(_POLICY_SUFFIX):
				found[file.trim_suffix(_POLICY_SUFFIX)] = FOLDER.path_join(file)
	return found


## Whether it is, or is in, what an export keeps out of the pack. The native library cannot read from there.
static func is_loose(path: String) -> bool:
	var entry := path.trim_prefix(FOLDER + "/").get_slice("/", 0)
	return entry in ["model.gguf", "embedder.bin", "lore"] or entry.to_lower().begins_with("licen")
