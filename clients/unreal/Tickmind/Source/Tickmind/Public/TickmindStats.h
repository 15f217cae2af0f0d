#pragma once

#include "CoreMinimal.h"
#include "TickmindAnswer.h"
#include "TickmindCore/stats.h"

#include "TickmindStats.generated.h"

/** Counts since the start. The tickets are those of all decisions. */
USTRUCT(BlueprintType)
struct TICKMIND_API FTickmindStats {
    GENERATED_BODY()

    FTickmindStats() = default;
    explicit FTickmindStats(const tickmind::Stats &Given);

    /** Game seconds. */
    UPROPERTY(BlueprintReadOnly, Category = "Tickmind")
    double Time = 0;

    /** The answers given, those of tickets included. */
    UPROPERTY(BlueprintReadOnly, Category = "Tickmind")
    int64 Decisions = 0;

    UPROPERTY(BlueprintReadOnly, Category = "Tickmind")
    TMap<ETickmindSource, int64> Sources;

    UPROPERTY(BlueprintReadOnly, Category = "Tickmind")
    int64 BadStates = 0;

    UPROPERTY(BlueprintReadOnly, Category = "Tickmind")
    int64 LiveRows = 0;

    UPROPERTY(BlueprintReadOnly, Category = "Tickmind")
    int64 BakedRows = 0;

    UPROPERTY(BlueprintReadOnly, Category = "Tickmind")
    int64 HoldsDropped = 0;

    /** By "open", "taken", "stale", "cancelled" and "failed". */
    UPROPERTY(BlueprintReadOnly, Category = "Tickmind")
    TMap<FString, int64> Tickets;
};
