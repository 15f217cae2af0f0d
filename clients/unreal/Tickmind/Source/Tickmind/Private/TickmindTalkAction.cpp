#include "TickmindTalkAction.h"

#include "TickmindText.h"

using tickmind::FromUtf8;
using tickmind::ToUtf8;

FTickmindArguments::FTickmindArguments(const tickmind::Arguments& Given)
{
	for (const tickmind::Arguments::Value& Each : Given.values())
	{
		switch (Each.kind)
		{
		case tickmind::Arguments::Kind::Text:
			Choices.Add(FromUtf8(Each.name), FromUtf8(Each.text));
			break;
		case tickmind::Arguments::Kind::Whole:
			Numbers.Add(FromUtf8(Each.name), static_cast<int32>(Each.whole));
			break;
		case tickmind::Arguments::Kind::Flag:
			Flags.Add(FromUtf8(Each.name), Each.whole != 0);
			break;
		}
	}
}

tickmind::Arguments FTickmindArguments::ToCore() const
{
	tickmind::Arguments Converted;
	for (const auto& Each : Choices)
	{
		Converted.set_text(ToUtf8(Each.Key), ToUtf8(Each.Value));
	}
	for (const auto& Each : Numbers)
	{
		Converted.set_whole(ToUtf8(Each.Key), Each.Value);
	}
	for (const auto& Each : Flags)
	{
		Converted.set_flag(ToUtf8(Each.Key), Each.Value);
	}
	return Converted;
}

tickmind::TalkAction FTickmindTalkAction::ToCore(const FTickmindRunAction* Run) const
{
	tickmind::TalkAction Converted(ToUtf8(Words));
	for (const FTickmindArgument& Each : Arguments)
	{
		switch (Each.Kind)
		{
		case ETickmindArgumentKind::Choice:
			Converted.choice(ToUtf8(Each.Name), ToUtf8(Each.Choices));
			break;
		case ETickmindArgumentKind::Range:
			Converted.range(ToUtf8(Each.Name), Each.Min, Each.Max);
			break;
		case ETickmindArgumentKind::Flag:
			Converted.flag(ToUtf8(Each.Name));
			break;
		}
	}
	for (const FTickmindExample& Each : Examples)
	{
		Converted.example(ToUtf8(Each.Line), Each.Arguments.ToCore());
	}
	if (Run)
	{
		Converted.run = [Function = *Run](const tickmind::Arguments& Given)
		{
			if (!Function.IsBound())
			{
				return tickmind::ActionResult::failure();
			}
			const FTickmindActionResult Result = Function.Execute(FTickmindArguments(Given));
			return tickmind::ActionResult{ToUtf8(Result.Text), Result.bFailed};
		};
	}
	return Converted;
}
