extends RefCounted
## Carries messages to and from a host. No method may wait for it.


## Whether silence means that the host is lost, and whether another try could help after a failure.
func can_hang_up() -> bool:
	return false


## Returns what is wrong, or "".
func open() -> String:
	return ""


## Called once in each update, before [method receive].
func poll() -> void:
	pass


func is_closed() -> bool:
	return false


func can_send() -> bool:
	return true


## Returns whether the host has room for it.
func send(_text: String) -> bool:
	return false


## The next message as a [String], or null.
func receive() -> Variant:
	return null


func close() -> void:
	pass
