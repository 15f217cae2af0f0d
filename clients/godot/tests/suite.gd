extends Node
## What the suites share. Each test runs on a node of its own.

const TIMEOUT_MS := 120_000  # only keeps a failure from hanging

var settings: Dictionary
var failures := PackedStringArray()
var warnings := PackedStringArray()


func runs_side_by_side() -> bool:
	return false


func new_mind() -> Tickmind:
	var mind := Tickmind.new()
	mind.warned.connect(func(message: String) -> void: warnings.append(message))
	add_child(mind)
	return mind


func check(holds: bool, claim := "") -> void:
	if not holds:
		_fail(claim)


func same(found: Variant, expected: Variant) -> void:
	if found != expected:
		_fail("got %s, not %s" % [found, expected])


func cases_of(part: String) -> Array:
	var cases: Array = JSON.parse_string(FileAccess.get_file_as_string(settings.conformance.path_join("cases.json")))[part]
	check(not cases.is_empty(), "there are no cases")
	return cases


func warned_of(words: String) -> int:
	return Array(warnings).filter(func(message: String) -> bool: return words in message).size()


func until(condition: Callable) -> void:
	var deadline_ms := Time.get_ticks_msec() + TIMEOUT_MS
	var place: Dictionary = get_stack()[1] if get_stack().size() > 1 else {}
	while not condition.call():
		if Time.get_ticks_msec() > deadline_ms:
			failures.append("line %s: it never happened; warnings: %s" % [place.get("line"), warnings])
			return
		await get_tree().process_frame


func frames(count: int) -> void:
	for frame in count:
		await get_tree().process_frame


static func shot(ball: float, shooter := 10.0, kick := "a shot") -> Dictionary:
	return {"ball": ball, "shooter": shooter, "kick": kick}


static func has_ended(pid: int) -> bool:
	return OS.execute("kill", ["-0", pid], [], true) != 0


func _fail(claim: String) -> void:
	failures.append("line %s: %s" % [get_stack()[2].line if get_stack().size() > 2 else "?", claim])
