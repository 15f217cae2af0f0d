class_name TickmindReply
extends RefCounted
## A character's answer, which grows word by word. [method TickmindConversation.say] gives one.

## Emitted once, however the reply ends.
signal finished

enum Status { THINKING, SPEAKING, DONE, CANCELLED }

var status := Status.THINKING
## All that has been said so far.
var text: String
## Set with the first word, if [code]actions[/code] were given and a model picked one.
var action: StringName
## At the end: [code]model[/code], [code]writer[/code] or [code]moderation[/code].
var source: StringName
var conversation: TickmindConversation

var _id: String


## The character stops. Does nothing if the reply is over.
func cancel() -> void:
	if conversation:
		conversation._conversations.cancel(self)
