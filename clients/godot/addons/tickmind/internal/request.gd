extends RefCounted
## A state and its allowed actions, in a decision's terms.

## Negative for a bad call.
var cell := -1
var texts: PackedStringArray
## The actions that the game allows. It is never empty, even for a bad call, since the fallback keeps to it.
var given: int
## What the rules leave of them.
var mask: int
## Null unless a rule answers.
var ruled: TickmindAnswer
## That rule's place in the list, from 1.
var rule_number := 0


func is_bad() -> bool:
	return cell < 0
