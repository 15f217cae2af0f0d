class_name TickmindReply
extends RefCounted
## A character's answer, which grows word by word. [method TickmindConversation.say] gives one.

## Emitted once, however the reply ends.
signal finished

enum Status { THINKING, SPEAKING, DONE, CANCELLED }

const _Actions := preload("internal/actions.gd")

var status := Status.THINKING
## All that has been said so far.
var text: String
## Set when its [code]run[/code] is called or, if it has none, with the first word. Empty if that failed.
var action: StringName
## Those of [member action], by name. Whole numbers are ints.
var arguments: Dictionary
## What the action's [code]run[/code] returned.
var result: String
## At the end: the names of the passages of lore that the character was shown.
var sources: PackedStringArray
## At the end: [code]model[/code], [code]writer[/code] or [code]moderation[/code].
var source: StringName
var conversation: TickmindConversation

var _id: String
# Null once one has run or the reply is over, since a function may refer to the reply.
var _actions: _Actions
var _sentences := PackedStringArray()
var _chars_in_sentences := 0


## The whole sentences that are new since the last call, and at the end the rest. For a voice or subtitles.
func take_sentences() -> PackedStringArray:
	var taken := _sentences
	_sentences = PackedStringArray()
	return taken


## The character stops. Does nothing if the reply is over.
func cancel() -> void:
	if conversation:
		conversation._conversations.cancel(self)


## It must be the next part of [member text].
func _add_sentence(sentence: String) -> void:
	var start := text.find(sentence, _chars_in_sentences) if sentence else -1
	if start >= 0:
		_chars_in_sentences = start + sentence.length()
		_sentences.append(sentence)


func _end(final_status: Status) -> void:
	status = final_status
	_actions = null
	_add_sentence(text.substr(_chars_in_sentences).strip_edges())
