extends RefCounted
## Draws an agent's action from an answer's probabilities.

const Agent := preload("agent.gd")

const _LOW_BITS := 0xffff_ffff

var _seed: int
var _draws := 0


func _init(decision: String) -> void:
	_seed = decision.hash()


## An agent draws the same in the same cell, so it does not dither from frame to frame.
func vary(answer: TickmindAnswer, agent: Variant, cell: int) -> TickmindAnswer:
	_draws += 1
	var number := ~_draws if typeof(agent) == TYPE_NIL else Agent.number(agent)
	var left := _mix(_mix(_mix(_mix(_seed, number), number >> 32), cell), cell >> 32) / 4294967296.0
	for action: StringName in answer.probabilities:
		left -= answer.probabilities[action]
		if left < 0.0 and action == answer.action:
			break
		if left < 0.0:
			return TickmindAnswer.new(action, answer.source, answer.probabilities, answer.params)
	return answer


static func _mix(state: int, part: int) -> int:
	var bits := (state ^ part) & _LOW_BITS
	bits = (bits >> 16 ^ bits) * 0x45d9f3b & _LOW_BITS
	bits = (bits >> 16 ^ bits) * 0x45d9f3b & _LOW_BITS
	return bits >> 16 ^ bits
