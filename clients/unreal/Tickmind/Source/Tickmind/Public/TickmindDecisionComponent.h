#pragma once

#include "CoreMinimal.h"
#include "TickmindAgentComponent.h"
#include "TickmindAnswer.h"
#include "TickmindCore/blend.h"
#include "TickmindCore/state.h"

#include "TickmindDecisionComponent.generated.h"

UENUM(BlueprintType)
enum class ETickmindTicketStatus : uint8
{
	Ready,
	Stale,
	Failed,
};

/** The features in which one candidate of Choose differs, by name. */
USTRUCT(BlueprintType)
struct TICKMIND_API FTickmindCandidate
{
	GENERATED_BODY()

	UPROPERTY(EditAnywhere, BlueprintReadWrite, Category = "Tickmind")
	TMap<FString, double> Numbers;

	UPROPERTY(EditAnywhere, BlueprintReadWrite, Category = "Tickmind")
	TMap<FString, bool> Flags;

	UPROPERTY(EditAnywhere, BlueprintReadWrite, Category = "Tickmind")
	TMap<FString, FString> Texts;

	/** Unreal's X is north, and its Y is east. Z is ignored. */
	UPROPERTY(EditAnywhere, BlueprintReadWrite, Category = "Tickmind")
	TMap<FString, FVector> Vectors;
};

DECLARE_DYNAMIC_MULTICAST_DELEGATE_ThreeParams(FTickmindAnsweredEvent,
	int64, Ticket, ETickmindTicketStatus, Status, const FTickmindAnswer&, Answer);

/** One actor's state for one decision, with its ticket and its blend weights. Untested in an editor. */
UCLASS(ClassGroup = AI, meta = (BlueprintSpawnableComponent))
class TICKMIND_API UTickmindDecisionComponent : public UTickmindAgentComponent
{
	GENERATED_BODY()

public:
	UTickmindDecisionComponent();

	/** The name of a loaded or defined decision, or of one that the server was started with. */
	UPROPERTY(EditAnywhere, BlueprintReadWrite, Category = "Tickmind")
	FString Decision;

	/** Decide keeps its answer for this much game time, while that stays allowed. */
	UPROPERTY(EditAnywhere, BlueprintReadWrite, Category = "Tickmind", meta = (ClampMin = "0", Units = "s"))
	double HoldSeconds = 0;

	/** Decide draws the action from the probabilities. One component always draws the same in the same cell. */
	UPROPERTY(EditAnywhere, BlueprintReadWrite, Category = "Tickmind")
	bool bVary = false;

	/** The time in which a weight goes half of the way. 0 snaps. */
	UPROPERTY(EditAnywhere, BlueprintReadWrite, Category = "Tickmind", meta = (ClampMin = "0", Units = "s"))
	double HalfLife = 0.15;

	/** Where each action's sample lies in the BlendSpace. One that is left out lies at 0, 0. */
	UPROPERTY(EditAnywhere, BlueprintReadWrite, Category = "Tickmind")
	TMap<FString, FVector2D> BlendPoints;

	/** Once for each ticket that was not cancelled. */
	UPROPERTY(BlueprintAssignable, Category = "Tickmind")
	FTickmindAnsweredEvent OnAnswered;

	/** For a number, or a category of whole numbers. */
	UFUNCTION(BlueprintCallable, Category = "Tickmind")
	void SetNumber(const FString& Feature, double Value);

	UFUNCTION(BlueprintCallable, Category = "Tickmind")
	void SetFlag(const FString& Feature, bool bValue);

	/** For a category of texts, or a Text feature. */
	UFUNCTION(BlueprintCallable, Category = "Tickmind")
	void SetText(const FString& Feature, const FString& Value);

	/** Unreal's X is north, and its Y is east. Z is ignored. */
	UFUNCTION(BlueprintCallable, Category = "Tickmind")
	void SetVector(const FString& Feature, FVector Offset);

	/** The best answer that is at hand, which the weights then ease towards. */
	UFUNCTION(BlueprintCallable, Category = "Tickmind")
	FTickmindAnswer Decide();

	/** Like Decide, out of these actions. */
	UFUNCTION(BlueprintCallable, Category = "Tickmind")
	FTickmindAnswer DecideAmong(const TArray<FString>& Allowed);

	/**
	 * The index of the candidate for which the action Prefer is likeliest, or -1. Each candidate's features take the
	 * place of the component's. In a tie, the one whose numbers are nearest 0 wins.
	 */
	UFUNCTION(BlueprintCallable, Category = "Tickmind")
	int32 Choose(const TArray<FTickmindCandidate>& Candidates, const FString& Prefer);

	/** Which stage answers the state as it is set now, and why, in a few lines. It asks and counts nothing. */
	UFUNCTION(BlueprintCallable, Category = "Tickmind")
	FString Explain();

	/** A ticket for the model's own answer, or 0. The same request keeps the open ticket; another makes it stale. */
	UFUNCTION(BlueprintCallable, Category = "Tickmind")
	int64 Ask(double WithinSeconds = 2.0);

	/** Like Ask, out of these actions. */
	UFUNCTION(BlueprintCallable, Category = "Tickmind")
	int64 AskAmong(const TArray<FString>& Allowed, double WithinSeconds = 2.0);

	UFUNCTION(BlueprintCallable, Category = "Tickmind")
	void Cancel(int64 Ticket);

	/** Asks ahead about the state as it is set now. */
	UFUNCTION(BlueprintCallable, Category = "Tickmind")
	void Expect(double WithinSeconds = 2.0, double Likelihood = 1.0);

	UFUNCTION(BlueprintPure, Category = "Tickmind")
	double GetWeight(const FString& Action) const;

	/** The mean of BlendPoints by weight, for a BlendSpace's two axes. */
	UFUNCTION(BlueprintPure, Category = "Tickmind")
	FVector2D GetBlendPosition() const;

	virtual void TickComponent(float DeltaTime, ELevelTick TickType, FActorComponentTickFunction* Function) override;

protected:
	virtual void BeginPlay() override;

private:
	/** Like GetMind, and makes sure that the decision is followed. */
	UTickmindSubsystem* Follow();
	FTickmindAnswer DecideUnder(const tickmind::Texts* Allowed);
	int64 AskUnder(const tickmind::Texts* Allowed, double WithinSeconds);
	void SetBlendTarget(const tickmind::Answer& Given);

	virtual void on_answered(
		tickmind::Id Ticket, tickmind::TicketStatus Status, const tickmind::Answer& Given) override;

	tickmind::State Seen;
	tickmind::Answer Target;
	tickmind::Blend Weights;
};
