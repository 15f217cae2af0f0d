extends RefCounted
## One decision's answers and bad calls since the start.

const _SOURCES: Array[StringName] = [&"model", &"cache", &"student", &"near", &"forced", &"fallback", &"rule", &"guess"]

var sources: Dictionary[StringName, int] = {}
var bad_states := 0


func _init() -> void:
	for source in _SOURCES:
		sources[source] = 0


## A later host may have sources that are unknown here.
func add(source: StringName, times := 1) -> void:
	sources[source] = sources.get(source, 0) + times
