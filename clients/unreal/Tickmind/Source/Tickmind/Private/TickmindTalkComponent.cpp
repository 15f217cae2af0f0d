#include "TickmindTalkComponent.h"

#include "TickmindSubsystem.h"
#include "TickmindText.h"

using tickmind::FromUtf8;
using tickmind::ToUtf8;

static_assert(static_cast<int>(ETickmindReplyStatus::Cancelled) == static_cast<int>(tickmind::Reply::Status::Cancelled));

void UTickmindTalkComponent::BindTalkAction(const FString& ActionId, FTickmindRunAction Run)
{
	Runs.Add(ActionId, Run);
}

void UTickmindTalkComponent::Say(const FString& Text, const FString& Context, const TMap<FString, FString>& Actions)
{
	if (const UTickmindSubsystem* Mind = Open())
	{
		tickmind::Line Spoken;
		Spoken.text = ToUtf8(Text);
		Spoken.context = ToUtf8(Context);
		Spoken.actions = Offer();
		for (const auto& Action : Actions)
		{
			Spoken.actions.emplace_back(ToUtf8(Action.Key), ToUtf8(Action.Value));
		}
		LastReply = Mind->GetRouter().route(Mind->GetClient().say(OpenTalk, Spoken), *this);
	}
}

void UTickmindTalkComponent::Cancel()
{
	if (const UTickmindSubsystem* Mind = GetMind())
	{
		Mind->GetClient().cancel(LastReply);
	}
}

void UTickmindTalkComponent::Note(const FString& Text)
{
	if (const UTickmindSubsystem* Mind = Open())
	{
		Mind->GetClient().note(OpenTalk, ToUtf8(Text));
	}
}

void UTickmindTalkComponent::Warm(const FString& Context)
{
	if (const UTickmindSubsystem* Mind = Open())
	{
		Mind->GetClient().warm(OpenTalk, ToUtf8(Context), Offer());
	}
}

void UTickmindTalkComponent::Restore(const FString& Saved)
{
	if (const UTickmindSubsystem* Mind = GetMind())
	{
		Mind->GetRouter().drop(OpenTalk);
	}
	OpenTalk = 0;
	Memory = Saved;
}

void UTickmindTalkComponent::Leave()
{
	Super::Leave();
	OpenTalk = 0;
}

UTickmindSubsystem* UTickmindTalkComponent::Open()
{
	UTickmindSubsystem* Mind = GetMind();
	if (Mind && !OpenTalk)
	{
		tickmind::Character Speaker;
		Speaker.persona = ToUtf8(Persona);
		Speaker.world = ToUtf8(WorldFacts);
		Speaker.lore = ToUtf8(Lore);
		Speaker.lore_files = ToUtf8(LoreFiles);
		Speaker.lines = ToUtf8(Lines);
		Speaker.fillers = ToUtf8(Fillers);
		Speaker.deflections = ToUtf8(Deflections);
		Speaker.memory = ToUtf8(Memory);
		OpenTalk = Mind->GetRouter().route(Mind->GetClient().talk(std::move(Speaker)), *this);
	}
	return OpenTalk ? Mind : nullptr;
}

tickmind::TalkActions UTickmindTalkComponent::Offer() const
{
	tickmind::TalkActions Offered;
	for (const FTickmindTalkAction& Action : TalkActions)
	{
		Offered.emplace_back(ToUtf8(Action.Id), Action.ToCore(Runs.Find(Action.Id)));
	}
	return Offered;
}

void UTickmindTalkComponent::on_filler(tickmind::Id, const std::string& Text)
{
	OnFiller.Broadcast(FromUtf8(Text));
}

void UTickmindTalkComponent::on_token(tickmind::Id, const std::string& Text, const std::string&)
{
	OnToken.Broadcast(FromUtf8(Text));
}

void UTickmindTalkComponent::on_sentence(tickmind::Id, const std::string& Text)
{
	OnSentence.Broadcast(FromUtf8(Text));
}

void UTickmindTalkComponent::on_said(tickmind::Id, const tickmind::Reply& Whole)
{
	ReplyArguments = FTickmindArguments(Whole.arguments);
	ReplyResult = FromUtf8(Whole.result);
	ReplySources.Reset();
	for (const std::string& Passage : Whole.sources)
	{
		ReplySources.Add(FromUtf8(Passage));
	}
	OnSaid.Broadcast(static_cast<ETickmindReplyStatus>(Whole.status), FromUtf8(Whole.text), FromUtf8(Whole.action));
}

void UTickmindTalkComponent::on_memory(tickmind::Id Talk)
{
	Memory = FromUtf8(GetMind()->GetClient().memory(Talk));
	OnMemory.Broadcast();
}
