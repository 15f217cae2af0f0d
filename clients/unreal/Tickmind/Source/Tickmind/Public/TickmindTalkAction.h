#pragma once

#include "CoreMinimal.h"
#include "TickmindCore/action.h"

#include "TickmindTalkAction.generated.h"

UENUM(BlueprintType)
enum class ETickmindArgumentKind : uint8
{
	Choice,
	Range,
	Flag,
};

/** One argument of an action, and the values that it may have. */
USTRUCT(BlueprintType)
struct TICKMIND_API FTickmindArgument
{
	GENERATED_BODY()

	UPROPERTY(EditAnywhere, BlueprintReadWrite, Category = "Tickmind")
	FString Name;

	UPROPERTY(EditAnywhere, BlueprintReadWrite, Category = "Tickmind")
	ETickmindArgumentKind Kind = ETickmindArgumentKind::Choice;

	/** For a Choice. With none, as when the stock is sold out, the action is not offered. */
	UPROPERTY(EditAnywhere, BlueprintReadWrite, Category = "Tickmind")
	TArray<FString> Choices;

	/** For a Range. Both ends are included. */
	UPROPERTY(EditAnywhere, BlueprintReadWrite, Category = "Tickmind")
	int32 Min = 1;

	UPROPERTY(EditAnywhere, BlueprintReadWrite, Category = "Tickmind")
	int32 Max = 10;
};

/** The values of an action's arguments, by name. */
USTRUCT(BlueprintType)
struct TICKMIND_API FTickmindArguments
{
	GENERATED_BODY()

	FTickmindArguments() = default;
	explicit FTickmindArguments(const tickmind::Arguments& Given);

	tickmind::Arguments ToCore() const;

	UPROPERTY(EditAnywhere, BlueprintReadWrite, Category = "Tickmind")
	TMap<FString, FString> Choices;

	UPROPERTY(EditAnywhere, BlueprintReadWrite, Category = "Tickmind")
	TMap<FString, int32> Numbers;

	UPROPERTY(EditAnywhere, BlueprintReadWrite, Category = "Tickmind")
	TMap<FString, bool> Flags;
};

/** A line of the player's that calls for an action, with any of the arguments that it means. */
USTRUCT(BlueprintType)
struct TICKMIND_API FTickmindExample
{
	GENERATED_BODY()

	UPROPERTY(EditAnywhere, BlueprintReadWrite, Category = "Tickmind")
	FString Line;

	UPROPERTY(EditAnywhere, BlueprintReadWrite, Category = "Tickmind")
	FTickmindArguments Arguments;
};

/** What came of an action. */
USTRUCT(BlueprintType)
struct TICKMIND_API FTickmindActionResult
{
	GENERATED_BODY()

	/** What happened, in words. The character speaks to it, and remembers it. */
	UPROPERTY(EditAnywhere, BlueprintReadWrite, Category = "Tickmind")
	FString Text;

	/** The character then says that it cannot be done, and the reply has no action. */
	UPROPERTY(EditAnywhere, BlueprintReadWrite, Category = "Tickmind")
	bool bFailed = false;
};

DECLARE_DYNAMIC_DELEGATE_RetVal_OneParam(FTickmindActionResult, FTickmindRunAction, const FTickmindArguments&, Arguments);

/** What a character may do in a conversation. Untested in an editor. */
USTRUCT(BlueprintType)
struct TICKMIND_API FTickmindTalkAction
{
	GENERATED_BODY()

	/** Run may be null. If its object is gone by the time of the call, the action fails. */
	tickmind::TalkAction ToCore(const FTickmindRunAction* Run) const;

	UPROPERTY(EditAnywhere, BlueprintReadWrite, Category = "Tickmind")
	FString Id;

	/** They complete "I should ...". */
	UPROPERTY(EditAnywhere, BlueprintReadWrite, Category = "Tickmind")
	FString Words;

	/** The model fills them in this order. */
	UPROPERTY(EditAnywhere, BlueprintReadWrite, Category = "Tickmind")
	TArray<FTickmindArgument> Arguments;

	UPROPERTY(EditAnywhere, BlueprintReadWrite, Category = "Tickmind")
	TArray<FTickmindExample> Examples;
};
