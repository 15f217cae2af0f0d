extends RefCounted
## Tells agents apart. A game may pass any value as one.


## As a key, an object would change when it is freed, and a StringName would differ from its String.
static func key(agent: Variant) -> Variant:
	if typeof(agent) == TYPE_OBJECT:
		return [agent.get_instance_id() if is_instance_valid(agent) else 0]
	return String(agent) if agent is StringName else agent


## For an int or a text, it is the same in every run.
static func number(agent: Variant) -> int:
	if typeof(agent) == TYPE_INT:
		return agent
	return hash(key(agent))
