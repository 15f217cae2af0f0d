#include "TickmindDecisionComponent.h"

#include "TickmindSubsystem.h"
#include "TickmindText.h"

using tickmind::ToUtf8;

static_assert(static_cast<int>(ETickmindTicketStatus::Failed) == static_cast<int>(tickmind::TicketStatus::Failed));

static tickmind::State StateOf(const FTickmindCandidate& Candidate)
{
	tickmind::State Own;
	for (const auto& Number : Candidate.Numbers)
	{
		Own.set_number(ToUtf8(Number.Key), Number.Value);
	}
	for (const auto& Flag : Candidate.Flags)
	{
		Own.set_flag(ToUtf8(Flag.Key), Flag.Value);
	}
	for (const auto& Text : Candidate.Texts)
	{
		Own.set_text(ToUtf8(Text.Key), ToUtf8(Text.Value));
	}
	for (const auto& Offset : Candidate.Vectors)
	{
		Own.set_vector(ToUtf8(Offset.Key), Offset.Value.Y, Offset.Value.X);
	}
	return Own;
}

UTickmindDecisionComponent::UTickmindDecisionComponent()
{
	PrimaryComponentTick.bCanEverTick = true;
}

void UTickmindDecisionComponent::BeginPlay()
{
	Super::BeginPlay();
	Follow();
}

void UTickmindDecisionComponent::TickComponent(
	float DeltaTime, ELevelTick TickType, FActorComponentTickFunction* Function)
{
	Super::TickComponent(DeltaTime, TickType, Function);
	Weights.half_life_s = HalfLife;
	Weights.update(Target, DeltaTime);
}

void UTickmindDecisionComponent::SetNumber(const FString& Feature, double Value)
{
	Seen.set_number(ToUtf8(Feature), Value);
}

void UTickmindDecisionComponent::SetFlag(const FString& Feature, bool bValue)
{
	Seen.set_flag(ToUtf8(Feature), bValue);
}

void UTickmindDecisionComponent::SetText(const FString& Feature, const FString& Value)
{
	Seen.set_text(ToUtf8(Feature), ToUtf8(Value));
}

void UTickmindDecisionComponent::SetVector(const FString& Feature, FVector Offset)
{
	Seen.set_vector(ToUtf8(Feature), Offset.Y, Offset.X);
}

FTickmindAnswer UTickmindDecisionComponent::Decide()
{
	return DecideUnder(nullptr);
}

FTickmindAnswer UTickmindDecisionComponent::DecideAmong(const TArray<FString>& Allowed)
{
	const tickmind::Texts Actions = ToUtf8(Allowed);
	return DecideUnder(&Actions);
}

int32 UTickmindDecisionComponent::Choose(const TArray<FTickmindCandidate>& Candidates, const FString& Prefer)
{
	const UTickmindSubsystem* Mind = Follow();
	std::vector<tickmind::State> States;
	for (const FTickmindCandidate& Candidate : Candidates)
	{
		States.push_back(StateOf(Candidate));
	}
	const auto Chosen = Mind ? Mind->GetClient().choose(ToUtf8(Decision), Seen, States, ToUtf8(Prefer)) : std::nullopt;
	return Chosen ? static_cast<int32>(*Chosen) : -1;
}

FString UTickmindDecisionComponent::Explain()
{
	const UTickmindSubsystem* Mind = Follow();
	const auto Told = Mind ? Mind->GetClient().explain(ToUtf8(Decision), Seen) : std::nullopt;
	return Told ? tickmind::FromUtf8(Told->text()) : FString();
}

int64 UTickmindDecisionComponent::Ask(double WithinSeconds)
{
	return AskUnder(nullptr, WithinSeconds);
}

int64 UTickmindDecisionComponent::AskAmong(const TArray<FString>& Allowed, double WithinSeconds)
{
	const tickmind::Texts Actions = ToUtf8(Allowed);
	return AskUnder(&Actions, WithinSeconds);
}

void UTickmindDecisionComponent::Cancel(int64 Ticket)
{
	if (const UTickmindSubsystem* Mind = GetMind())
	{
		Mind->GetRouter().drop(Ticket);
	}
}

void UTickmindDecisionComponent::Expect(double WithinSeconds, double Likelihood)
{
	if (const UTickmindSubsystem* Mind = Follow())
	{
		Mind->GetClient().expect(ToUtf8(Decision), Seen, WithinSeconds, Likelihood);
	}
}

double UTickmindDecisionComponent::GetWeight(const FString& Action) const
{
	return Weights.weight(ToUtf8(Action));
}

FVector2D UTickmindDecisionComponent::GetBlendPosition() const
{
	FVector2D Position = FVector2D::ZeroVector;
	for (const auto& Point : BlendPoints)
	{
		Position += Point.Value * GetWeight(Point.Key);
	}
	return Position;
}

UTickmindSubsystem* UTickmindDecisionComponent::Follow()
{
	UTickmindSubsystem* Mind = GetMind();
	if (Mind && !Decision.IsEmpty())
	{
		Mind->GetClient().follow(ToUtf8(Decision));
	}
	return Mind;
}

FTickmindAnswer UTickmindDecisionComponent::DecideUnder(const tickmind::Texts* Allowed)
{
	const UTickmindSubsystem* Mind = Follow();
	const auto Given = Mind ? Mind->GetClient().decide(ToUtf8(Decision), Seen, Allowed, GetUniqueID(), HoldSeconds, bVary)
		: tickmind::Answer();
	SetBlendTarget(Given);
	return FTickmindAnswer(Given);
}

int64 UTickmindDecisionComponent::AskUnder(const tickmind::Texts* Allowed, double WithinSeconds)
{
	const UTickmindSubsystem* Mind = Follow();
	if (!Mind)
	{
		return 0;
	}
	const tickmind::Id Ticket = Mind->GetClient().ask(ToUtf8(Decision), Seen, WithinSeconds, GetUniqueID(), Allowed);
	return Mind->GetRouter().route(Ticket, *this);
}

void UTickmindDecisionComponent::SetBlendTarget(const tickmind::Answer& Given)
{
	if (Given.names)
	{
		Target = Given;
		Weights.update(Target, 0); // the first answer shows in this very frame
	}
}

void UTickmindDecisionComponent::on_answered(
	tickmind::Id Ticket, tickmind::TicketStatus Status, const tickmind::Answer& Given)
{
	SetBlendTarget(Given);
	OnAnswered.Broadcast(Ticket, static_cast<ETickmindTicketStatus>(Status), FTickmindAnswer(Given));
}
