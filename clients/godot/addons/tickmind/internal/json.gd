extends RefCounted
## Reads parsed JSON that nobody vouches for. A value of the wrong type reads as an empty one, and is never an error.

const _LARGEST_EXACT := 9007199254740992.0


static func text(from: Dictionary, key: String) -> String:
	var value: Variant = from.get(key)
	return value if value is String else ""


static func number(from: Dictionary, key: String, otherwise := NAN) -> float:
	var value: Variant = from.get(key)
	return value if value is float and is_finite(value) else otherwise


static func table(from: Dictionary, key: String) -> Dictionary:
	var value: Variant = from.get(key)
	return value if value is Dictionary else {}


static func list(from: Dictionary, key: String) -> Array:
	var value: Variant = from.get(key)
	return value if value is Array else []


## Leaves out what is no text.
static func texts(from: Dictionary, key: String) -> PackedStringArray:
	return PackedStringArray(list(from, key).filter(func(item: Variant) -> bool: return item is String))


## Whether the value is a list of just so many numbers, each smaller than [param limit].
static func is_numbers(value: Variant, count: int, limit := INF) -> bool:
	if value is not Array or value.size() != count:
		return false
	for part: Variant in value:
		if part is not float or not absf(part) < limit:
			return false
	return true


## A copy with whole numbers as integers. Godot reads 8 as 8.0, which the server would not take back as a count.
static func with_integers(value: Variant) -> Variant:
	if value is float and absf(value) <= _LARGEST_EXACT and value == floorf(value):
		return int(value)
	if value is Array:
		return Array(value.map(with_integers))
	if value is Dictionary:
		var copy := {}
		for key: Variant in value:
			copy[key] = with_integers(value[key])
		return copy
	return value
