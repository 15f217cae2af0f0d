#include "TickmindAnswer.h"

#include "TickmindText.h"

using tickmind::FromUtf8;

static_assert(static_cast<int>(ETickmindSource::Guess) == static_cast<int>(tickmind::Source::Guess));

FTickmindAnswer::FTickmindAnswer(const tickmind::Answer& Given)
	: Action(FromUtf8(Given.action()))
	, Source(static_cast<ETickmindSource>(Given.source))
	, Confidence(Given.confidence())
	, Reason(FromUtf8(Given.why()))
{
	for (std::size_t Index = 0; Given.has_probabilities && Index < Given.names->actions.size(); ++Index)
	{
		Probabilities.Add(FromUtf8(Given.names->actions[Index]), Given.probabilities[Index]);
	}
	for (std::size_t Index = 0; Given.names && Index < Given.names->params.size(); ++Index)
	{
		Params.Add(FromUtf8(Given.names->params[Index]), Given.params[Index]);
	}
}
