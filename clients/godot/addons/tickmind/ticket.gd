class_name TickmindTicket
extends RefCounted
## A request that is under way. [method Tickmind.ask] gives one.

## Emitted once, however the ticket ends, and never before [method Tickmind.ask] has returned.
signal finished

enum Status { PENDING, READY, STALE, FAILED, CANCELLED }

const _Counts := preload("internal/counts.gd")

var status := Status.PENDING
## Null unless the ticket is ready.
var answer: TickmindAnswer
var decision: StringName
## As it was given to [method Tickmind.ask].
var agent: Variant

var _id: String
var _agent_key: Array
var _request_key: Array
var _allowed: Array[StringName]
var _counts: _Counts
var _deadline_s: float
var _cancel: Callable


## Gives the request up. Does nothing if the ticket is no longer pending.
func cancel() -> void:
	if _cancel.is_valid():
		_cancel.call(self)
