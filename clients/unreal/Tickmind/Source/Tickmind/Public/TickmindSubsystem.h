#pragma once

#include "CoreMinimal.h"
#include "Subsystems/GameInstanceSubsystem.h"
#include "Tickable.h"
#include "TickmindCore/router.h"
#include "TickmindStats.h"

#include "TickmindSubsystem.generated.h"

/** For a loading screen. */
USTRUCT(BlueprintType)
struct TICKMIND_API FTickmindModelStatus
{
	GENERATED_BODY()

	UPROPERTY(BlueprintReadOnly, Category = "Tickmind")
	FString Model;

	/** Such as "loading" or "ready"; "unavailable" also when its host cannot be had. Empty until a status comes. */
	UPROPERTY(BlueprintReadOnly, Category = "Tickmind")
	FString Status;

	UPROPERTY(BlueprintReadOnly, Category = "Tickmind")
	FString Stage;

	/** From 0 to 1. */
	UPROPERTY(BlueprintReadOnly, Category = "Tickmind")
	double Progress = 0;

	UPROPERTY(BlueprintReadOnly, Category = "Tickmind")
	FString Error;

	/** A sentence for the player, or empty. */
	UPROPERTY(BlueprintReadOnly, Category = "Tickmind")
	FString Notice;
};

DECLARE_DYNAMIC_MULTICAST_DELEGATE_OneParam(FTickmindConnectionEvent, bool, bConnected);
DECLARE_DYNAMIC_MULTICAST_DELEGATE_OneParam(FTickmindModelEvent, const FTickmindModelStatus&, Status);

/** Owns the game's client, across levels, and updates it in each frame. Untested in an editor. */
UCLASS()
class TICKMIND_API UTickmindSubsystem
	: public UGameInstanceSubsystem, public FTickableGameObject, public tickmind::Listener
{
	GENERATED_BODY()

public:
	UPROPERTY(BlueprintAssignable, Category = "Tickmind")
	FTickmindConnectionEvent OnConnectionChanged;

	UPROPERTY(BlueprintAssignable, Category = "Tickmind")
	FTickmindModelEvent OnModelStatus;

	UPROPERTY(BlueprintReadOnly, Transient, Category = "Tickmind")
	FTickmindModelStatus ModelStatus;

	/** Reads a policy.json, by its path from the Content folder. It blocks, so it is for loading screens. */
	UFUNCTION(BlueprintCallable, Category = "Tickmind")
	bool LoadPolicy(const FString& Path);

	/** Gives the server the text of a decision file. */
	UFUNCTION(BlueprintCallable, Category = "Tickmind")
	void Define(const FString& Decision, const FString& Toml);

	/** Asks ahead about every cell, or a spread of them. */
	UFUNCTION(BlueprintCallable, Category = "Tickmind")
	void Prepare(const FString& Decision, int32 MaxCells = 2000);

	/** Tells the server how hot the device is: "nominal", "fair", "serious" or "critical". */
	UFUNCTION(BlueprintCallable, Category = "Tickmind")
	void Throttle(const FString& Level);

	/** For that decision, or for all if it is empty. */
	UFUNCTION(BlueprintPure, Category = "Tickmind")
	FTickmindStats GetStats(const FString& Decision) const;

	/**
	 * Runs a GGUF file in the game's own process, in place of any server. It loads in the background. Path is from the
	 * plugin's Data folder, and Store from the project's Saved folder. With 0 threads the library chooses, and with an
	 * empty store no answers are kept for the next launch.
	 */
	UFUNCTION(BlueprintCallable, Category = "Tickmind")
	void LoadModel(const FString& Path = TEXT("model.gguf"), int32 Threads = 0, const FString& Store = TEXT("tickmind.db"));

	/** Starts the server of the project's settings and connects to it, and again whenever it dies or hangs. */
	UFUNCTION(BlueprintCallable, Category = "Tickmind")
	void StartServer();

	/** Connects to a server that runs already, and again whenever the connection is lost. */
	UFUNCTION(BlueprintCallable, Category = "Tickmind")
	void Connect(const FString& Url, const FString& Token);

	/** Also stops a server that it started, or unloads the model. What was learned stays. */
	UFUNCTION(BlueprintCallable, Category = "Tickmind")
	void Disconnect();

	UFUNCTION(BlueprintPure, Category = "Tickmind")
	bool IsConnected() const;

	/** Null in a world with no game instance, such as the editor's own. */
	static UTickmindSubsystem* Find(const UObject& InWorld);

	tickmind::Client& GetClient() const { return *Client; }
	tickmind::Router& GetRouter() const { return *Router; }

	virtual void Initialize(FSubsystemCollectionBase& Collection) override;
	virtual void Deinitialize() override;

private:
	virtual void Tick(float DeltaTime) override;
	virtual bool IsTickable() const override { return bRunning; }
	virtual bool IsTickableWhenPaused() const override { return true; }
	virtual UWorld* GetTickableGameObjectWorld() const override;
	virtual TStatId GetStatId() const override;

	virtual void on_connection(bool bConnected) override;
	virtual void on_model_status(const tickmind::ModelStatus& Now) override;
	virtual void on_log(tickmind::LogLevel Level, const std::string& Message) override;

	// These outlast Deinitialize, since a component may end its play later.
	TUniquePtr<tickmind::Client> Client;
	TUniquePtr<tickmind::Router> Router;
	bool bRunning = false;
};
