extends RefCounted
## Why a state gets the answer that it does. Nothing is asked or counted.

const Decision := preload("decision.gd")
const Request := preload("request.gd")
const Student := preload("student.gd")


static func of(decision: Decision, state: Dictionary, allowed: Variant) -> Dictionary:
	var request := decision.read(state, allowed)
	var answer := decision.answer_to(request, null)
	var told := {"decision": decision.name, "cell": request.cell, "words": "", "rule": request.rule_number}
	told.merge({"action": answer.action, "source": answer.source, "why": {}, "scores": {}})
	if request.is_bad():
		told.why.fallback = decision.fault(state, allowed)
		return told
	told.words = decision.definition.describe(request.cell)
	told.why = _of_rules(decision, request)
	if decision.definition.texts:
		if not request.ruled:
			told.why.fallback = "a decision with a Text feature is for ask"
		return told

	var row: TickmindAnswer = decision.live.table.get(request.cell, decision.baked.table.get(request.cell))
	row = decision.definition.examples.get(request.cell, row)
	var student := _student(decision, request)
	var opinion := student.guess(request.cell, request.mask) if student else null
	if row and row.source == &"cache" and row.probabilities:
		told.scores.model = row.probabilities
	if opinion:
		told.scores.student = opinion.probabilities
	if not request.ruled:
		told.why.merge(_of_stages(answer, request.mask, row != null, _of_student(student, opinion)))
	return told


static func _of_rules(decision: Decision, request: Request) -> Dictionary:
	var why := {}
	if request.mask != request.given:
		why.never = "the rules forbid %s here" % ", ".join(decision.definition.actions_in(request.given & ~request.mask))
	if request.ruled:
		var origin := 'read from "%s"' % request.ruled.reason if request.ruled.reason else "which is written"
		why.rule = "rule %d, %s" % [request.rule_number, origin]
	elif decision.rules:
		why.rule = "none answers here"
	return why


static func _of_stages(answer: TickmindAnswer, mask: int, has_row: bool, of_student: String) -> Dictionary:
	match answer.source:
		&"forced":
			return {"forced": "an example lies in this cell" if mask & (mask - 1) else "it is the only action allowed"}
		&"cache":
			return {"cache": "the model has answered this cell"}
		&"student":
			var why_not := "the live student comes before a baked row" if has_row else "no model has answered this cell"
			return {"cache": why_not, "student": of_student}
	if has_row:
		return {"cache": "the model's answer is not allowed here", "fallback": "nothing else answers"}
	return {"cache": "no model has answered this cell", "student": of_student, "fallback": "nothing else answers"}


static func _of_student(student: Student, opinion: TickmindAnswer) -> String:
	if student == null:
		return "there is none"
	return "its confidence is %.3f, and it answers from %.3f" % [opinion.confidence if opinion else 0.0, student.threshold]


## The live one, unless only the baked one is confident.
static func _student(decision: Decision, request: Request) -> Student:
	for student: Student in [decision.live.student, decision.baked.student]:
		var opinion := student.guess(request.cell, request.mask) if student else null
		if opinion and opinion.confidence >= student.threshold:
			return student
	return decision.live.student if decision.live.student else decision.baked.student
