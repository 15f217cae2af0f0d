#pragma once

#include "CoreMinimal.h"
#include "Engine/DeveloperSettings.h"

#include "TickmindSettings.generated.h"

UENUM()
enum class ETickmindServer : uint8
{
	/** The model in the plugin's Data folder is used. If there is none, baked policies answer alone. */
	None,
	Start,
	Connect,
};

/** What a game instance begins with. */
UCLASS(Config = Game, DefaultConfig, meta = (DisplayName = "Tickmind"))
class TICKMIND_API UTickmindSettings : public UDeveloperSettings
{
	GENERATED_BODY()

public:
	/** The paths of policy.json files, from the Content folder. */
	UPROPERTY(Config, EditAnywhere, Category = "Decisions")
	TArray<FString> Policies;

	UPROPERTY(Config, EditAnywhere, Category = "Server")
	ETickmindServer Server = ETickmindServer::None;

	/** The program, by its name or its path from the project's folder, and any arguments that go before "serve". */
	UPROPERTY(Config, EditAnywhere, Category = "Server")
	TArray<FString> Command = {TEXT("tickmind")};

	/** Options for "tickmind serve", one word each. */
	UPROPERTY(Config, EditAnywhere, Category = "Server")
	TArray<FString> Arguments;

	UPROPERTY(Config, EditAnywhere, Category = "Server")
	FString Url = TEXT("http://127.0.0.1:8473");

	/** For the server at Url. Whoever has the game can read it. */
	UPROPERTY(Config, EditAnywhere, Category = "Server")
	FString Token;

	virtual FName GetCategoryName() const override { return TEXT("Plugins"); }
};
