extends RefCounted
## The answers that one decision's agents keep for a while.

const Agent := preload("agent.gd")
const Definition := preload("definition.gd")

const _MAX_HOLDS := 100_000
const _SWEEP_FROM := 1024
const _SWEEP_EVERY_S := 10.0

var dropped := 0

var _held: Dictionary[Variant, Hold] = {}
var _sweep_s := 0.0


## The answer that the agent is holding, or else this one, which it now holds.
func keep(
	definition: Definition, agent: Variant, answer: TickmindAnswer, mask: int, hold_s: float, now_s: float
) -> TickmindAnswer:
	var key: Variant = Agent.key(agent)
	var hold: Hold = _held.get(key)
	if hold == null:
		if not _make_room(now_s):
			dropped += 1
			return answer
		hold = Hold.new()
		_held[key] = hold
	hold.length_s = hold_s
	if hold.answer and not hold.is_over(now_s) and definition.allows(mask, hold.answer.action):
		return definition.restrict(hold.answer, mask)
	hold.answer = answer
	hold.since_s = now_s
	return answer


func clear() -> void:
	_held.clear()


func _make_room(now_s: float) -> bool:
	if _held.size() >= _SWEEP_FROM and now_s >= _sweep_s:
		_sweep_s = now_s + _SWEEP_EVERY_S
		for key: Variant in _held.keys():
			if _held[key].is_over(now_s):
				_held.erase(key)
	return _held.size() < _MAX_HOLDS


class Hold:
	var answer: TickmindAnswer
	var since_s: float
	var length_s: float

	func is_over(now_s: float) -> bool:
		return now_s - since_s >= length_s - 1e-9  # a sum of frames falls just short of a round length
