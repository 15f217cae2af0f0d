class_name TickmindConversation
extends RefCounted
## A character who talks and remembers. [method Tickmind.talk] gives one, and it ends when nothing refers to it.

const _Conversations := preload("internal/conversations.gd")

## Plain data for a save game, as of the last reply or note. To load it, give it to [method Tickmind.talk].
var memory: Dictionary

var _conversations: _Conversations
var _id: String
var _opening: Dictionary
var _waiting_notes: Array[String] = []
# By their reply's id, until memory has them.
var _unsettled_results: Dictionary[String, String] = {}
var _lines_said := 0


func _notification(what: int) -> void:
	if what == NOTIFICATION_PREDELETE and _conversations:
		_conversations.end(_id)


## The player's line. Never waits, and cancels the reply that is under way. [param options] may hold
## [code]context[/code], [code]actions[/code], [code]max_tokens[/code] and the other fields of the protocol's say.
## An action's [code]run[/code] is a [Callable]. It gets the arguments as a [Dictionary], and returns what happened in
## words, or true if there is nothing to tell. Anything else is a failure.
func say(text: String, options := {}) -> TickmindReply:
	return _conversations.say(self, text, options)


## Tells the character what has happened. While there is no server, notes wait.
func note(text: String) -> void:
	_conversations.note(self, text)


## Has the model read ahead, as when the player walks up. Give it the [param actions] that [method say] will get.
func warm(context := "", actions := {}) -> void:
	_conversations.warm(self, context, actions)


## Cancels the reply that is under way, and closes the conversation. [member memory] stays.
func end() -> void:
	_conversations.end(_id)
