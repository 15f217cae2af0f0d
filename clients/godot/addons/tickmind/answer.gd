class_name TickmindAnswer
extends RefCounted
## What a decision came to. Agents in the same cell share one answer, so do not change it.

## Empty if the decision is unknown.
var action: StringName
## Such as [code]rule[/code], [code]forced[/code], [code]cache[/code], [code]student[/code], [code]fallback[/code] or
## [code]model[/code].
var source: StringName
## By allowed action. Empty where they are unknown.
var probabilities: Dictionary
## The action's probability, or NAN where that is unknown.
var confidence: float
## The numbers that go with the action, by name.
var params: Dictionary
## The sentence that a rule was read from, or why a ticket's model chose so. Otherwise empty.
var reason: String

# This answer under the masks that it has met, since making one costs as much as the rest of a decide.
var _by_mask := {}


func _init(chosen := &"", origin := &"", shares := {}, numbers := {}) -> void:
	action = chosen
	source = origin
	probabilities = shares
	confidence = shares.get(chosen, NAN)
	params = numbers
	shares.make_read_only()
	numbers.make_read_only()


func _to_string() -> String:
	return "<%s, from %s>" % [action, source]
