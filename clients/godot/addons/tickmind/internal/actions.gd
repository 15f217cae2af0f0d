extends RefCounted
## The actions that come with one line of the player's: their form on the wire, and the game's functions.

const Events := preload("events.gd")

## For the server, with true in the place of each function.
var form := {}

var _runs: Dictionary[String, Variant] = {}


func _init(given: Dictionary) -> void:
	for id: Variant in given:
		var action: Variant = given[id]
		if action is Dictionary and action.has("run"):
			_runs[str(id)] = action.run
			action = action.merged({"run": true}, true)
		form[str(id)] = action


## Returns what happened, in words, or null if the function failed.
func run(id: String, arguments: Dictionary, events: Events) -> Variant:
	var function: Variant = _runs.get(id)
	if function is not Callable or not function.is_valid():
		events.warn('the action "%s" failed: its run is not a valid Callable' % id)
		return null
	var result: Variant = _invoke(function, arguments)
	if result is bool:
		return "" if result else null
	if (result is String or result is StringName) and not result.is_empty():
		return str(result)
	# A function that a script error ends returns null, or "" if it is typed. Nothing else tells of the error.
	events.warn('the action "%s" failed: its run must return words, true or false; got %s' % [id, var_to_str(result)])
	return null


# A call with the wrong arguments ends the function that makes it, so this one does nothing else.
static func _invoke(function: Callable, arguments: Dictionary) -> Variant:
	return function.call(arguments)
