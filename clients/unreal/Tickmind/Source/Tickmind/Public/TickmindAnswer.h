#pragma once

#include "CoreMinimal.h"
#include "TickmindCore/answer.h"

#include "TickmindAnswer.generated.h"

UENUM(BlueprintType)
enum class ETickmindSource : uint8
{
	/** There is no answer: the decision is unknown, or the ticket is stale or has failed. */
	None,
	Fallback,
	Forced,
	Cache,
	Student,
	Model,
	/** A rule that the designer wrote, or that was read from the prompt. */
	Rule,
	/** A student of the server's that is not proven yet, but beats the fallback. */
	Guess,
};

USTRUCT(BlueprintType)
struct TICKMIND_API FTickmindAnswer
{
	GENERATED_BODY()

	FTickmindAnswer() = default;
	explicit FTickmindAnswer(const tickmind::Answer& Given);

	/** Not a name, since names lose their case in a packaged game. */
	UPROPERTY(BlueprintReadOnly, Category = "Tickmind")
	FString Action;

	UPROPERTY(BlueprintReadOnly, Category = "Tickmind")
	ETickmindSource Source = ETickmindSource::None;

	/** By action, and empty where they are unknown. */
	UPROPERTY(BlueprintReadOnly, Category = "Tickmind")
	TMap<FString, float> Probabilities;

	/** The action's probability, or 0. */
	UPROPERTY(BlueprintReadOnly, Category = "Tickmind")
	float Confidence = 0;

	UPROPERTY(BlueprintReadOnly, Category = "Tickmind")
	TMap<FString, double> Params;

	/** The sentence that a rule was read from, or why a ticket's model chose so. Otherwise empty. */
	UPROPERTY(BlueprintReadOnly, Category = "Tickmind")
	FString Reason;
};
