extends RefCounted
## Sorts one feature's values into bins.

const Json := preload("json.gd")

enum Kind { NUMBER, CATEGORY, FLAG, VECTOR }

const BAD := -1
const _MAX_SECTORS := 64
# On a grid many vectors lie exactly between two sectors. The nudge puts them clockwise, however atan2 rounds.
const _HALF_SECTOR := 0.5 + 1e-9

var key: StringName
var kind: Kind
var bins: int
var sectors := 1
## The cells from one bin to the next.
var stride: int
## What a good value is, for a message.
var expected: String

var _words: PackedStringArray
var _edges: PackedFloat64Array
var _places := {}


## Returns whether the table describes a feature.
func read(table: Dictionary) -> bool:
	_words = Json.texts(table, "words")
	match Json.text(table, "type"):
		"number":
			kind = Kind.NUMBER
			expected = "a number"
			return _read_edges(Json.list(table, "edges")) and bins > 1
		"vector":
			kind = Kind.VECTOR
			expected = "a Vector2 or two numbers"
			sectors = int(Json.number(table, "sectors", 0))
			return sectors >= 1 and sectors <= _MAX_SECTORS and _read_edges(Json.list(table, "edges"))
		"category":
			kind = Kind.CATEGORY
			var values: Array = Json.with_integers(Json.list(table, "values"))
			expected = "one of %s" % [values]
			return _read_values(values)
		"flag":
			kind = Kind.FLAG
			expected = "true or false"
			_words = [Json.text(table, "no"), Json.text(table, "yes")]
			return _read_values([0, 1])
	return false


## What the state's bin adds to its cell, or BAD. It reads the state itself, since GDScript reaches its own members
## much faster than another object's.
func offset(state: Dictionary) -> int:
	var value: Variant = state.get(key, NAN)
	if kind == Kind.NUMBER:
		if value is not float and value is not int:
			return BAD
		var number: float = value
		return BAD if is_nan(number) else _edges.bsearch(number, false) * stride
	if kind != Kind.VECTOR:
		if value is bool or (value is float and is_finite(value) and value == floorf(value)):
			value = int(value)
		var place: int = _places.get(value, BAD)
		return BAD if place == BAD else place * stride
	if value is Vector2 or value is Vector2i:
		return _offset_of_vector(value.x, value.y)
	if (value is Array or value is PackedFloat64Array or value is PackedFloat32Array) and value.size() == 2:
		if (value[0] is float or value[0] is int) and (value[1] is float or value[1] is int):
			return _offset_of_vector(value[0], value[1])
	return BAD


## The student's inputs for a cell.
func inputs(cell: int) -> PackedFloat32Array:
	@warning_ignore("integer_division")
	var index := cell / stride % bins
	var found := PackedFloat32Array()
	if kind == Kind.CATEGORY:
		found.resize(bins)
		found[index] = 1.0
		return found
	@warning_ignore("integer_division")
	found.append(2.0 * (index / sectors) / maxi(bins / sectors - 1, 1) - 1.0)
	if kind == Kind.VECTOR:
		found.append(sin(TAU * index / sectors))
		found.append(cos(TAU * index / sectors))
	return found


## Equal for features that sort values alike.
func shape() -> Array:
	return [key, kind, sectors, _edges, _places.keys()]


## A good state's vector as two floats, or its number and 0. Empty for other kinds.
func point(state: Dictionary) -> Array:
	var value: Variant = state[key]
	if kind == Kind.NUMBER:
		return [float(value), 0.0]
	return [float(value[0]), float(value[1])] if kind == Kind.VECTOR else []


## The words of the cell's bin.
@warning_ignore("integer_division")
func describe(cell: int) -> String:
	var index := cell / stride % bins
	var words := _words[index / sectors] if index / sectors < _words.size() else "?"
	return "%s: %s" % [key, words] + (", at %d degrees" % (index % sectors * 360 / sectors) if sectors > 1 else "")


func _offset_of_vector(x: float, y: float) -> int:
	if is_nan(x) or is_nan(y):
		return BAD
	# Adding zero turns -0.0, which atan2 reads as south, into 0.0.
	var sector := posmod(floori(atan2(x + 0.0, y + 0.0) * sectors / TAU + _HALF_SECTOR), sectors)
	return (_edges.bsearch(sqrt(x * x + y * y), false) * sectors + sector) * stride


func _read_edges(edges: Array) -> bool:
	if not Json.is_numbers(edges, edges.size()):
		return false
	_edges = PackedFloat64Array(edges)
	bins = (edges.size() + 1) * sectors
	return range(1, edges.size()).all(func(index: int) -> bool: return edges[index - 1] < edges[index])


func _read_values(values: Array) -> bool:
	for value: Variant in values:
		_places[int(value) if value is bool else value] = _places.size()
	bins = _places.size()
	return bins > 0 and bins == values.size()
