#pragma once

#include "CoreMinimal.h"
#include "TickmindAgentComponent.h"
#include "TickmindTalkAction.h"

#include "TickmindTalkComponent.generated.h"

UENUM(BlueprintType)
enum class ETickmindReplyStatus : uint8
{
	Done,
	/** It was cut short: by the game, the next line or a lost connection. */
	Cancelled,
};

DECLARE_DYNAMIC_MULTICAST_DELEGATE_OneParam(FTickmindWordsEvent, const FString&, Text);
DECLARE_DYNAMIC_MULTICAST_DELEGATE_ThreeParams(FTickmindSaidEvent,
	ETickmindReplyStatus, Status, const FString&, Text, const FString&, Action);
DECLARE_DYNAMIC_MULTICAST_DELEGATE(FTickmindMemoryEvent);

/** A character to talk to. Its properties are read at the first Say, Note or Warm. Untested in an editor. */
UCLASS(ClassGroup = AI, meta = (BlueprintSpawnableComponent))
class TICKMIND_API UTickmindTalkComponent : public UTickmindAgentComponent
{
	GENERATED_BODY()

public:
	UPROPERTY(EditAnywhere, BlueprintReadWrite, Category = "Tickmind", meta = (MultiLine = "true"))
	FString Persona;

	/** What everyone in the game knows. */
	UPROPERTY(EditAnywhere, BlueprintReadWrite, Category = "Tickmind", meta = (MultiLine = "true"))
	FString WorldFacts;

	/** Texts that are searched for each line of the player's. */
	UPROPERTY(EditAnywhere, BlueprintReadWrite, Category = "Tickmind", meta = (MultiLine = "true"))
	TArray<FString> Lore;

	/** More lore: the names of files or folders that the server was given with --lore. */
	UPROPERTY(EditAnywhere, BlueprintReadWrite, Category = "Tickmind")
	TArray<FString> LoreFiles;

	/** What the character may do. Unlike the other properties, it is read at every Say and Warm. */
	UPROPERTY(EditAnywhere, BlueprintReadWrite, Category = "Tickmind")
	TArray<FTickmindTalkAction> TalkActions;

	/** The writer's own, said in turn when no model answers. */
	UPROPERTY(EditAnywhere, BlueprintReadWrite, Category = "Tickmind")
	TArray<FString> Lines;

	/** Shown while the character thinks. */
	UPROPERTY(EditAnywhere, BlueprintReadWrite, Category = "Tickmind")
	TArray<FString> Fillers;

	/** Said in place of a reply that moderation stops. */
	UPROPERTY(EditAnywhere, BlueprintReadWrite, Category = "Tickmind")
	TArray<FString> Deflections;

	/** The conversation as JSON, for a saved game. To go on from a saved one, call Restore. */
	UPROPERTY(BlueprintReadOnly, SaveGame, Category = "Tickmind")
	FString Memory;

	/** Of the action of the last OnSaid. */
	UPROPERTY(BlueprintReadOnly, Transient, Category = "Tickmind")
	FTickmindArguments ReplyArguments;

	/** What that action's function returned. */
	UPROPERTY(BlueprintReadOnly, Transient, Category = "Tickmind")
	FString ReplyResult;

	/** The names of the passages of lore that the character was shown for the last OnSaid. */
	UPROPERTY(BlueprintReadOnly, Transient, Category = "Tickmind")
	TArray<FString> ReplySources;

	UPROPERTY(BlueprintAssignable, Category = "Tickmind")
	FTickmindWordsEvent OnFiller;

	/** More of the reply. */
	UPROPERTY(BlueprintAssignable, Category = "Tickmind")
	FTickmindWordsEvent OnToken;

	/** Each sentence once it is whole, for a voice or subtitles. The rest comes as one, before OnSaid. */
	UPROPERTY(BlueprintAssignable, Category = "Tickmind")
	FTickmindWordsEvent OnSentence;

	/** Once for each Say, with the whole reply. */
	UPROPERTY(BlueprintAssignable, Category = "Tickmind")
	FTickmindSaidEvent OnSaid;

	/** Memory has changed, as it does before the OnSaid of a whole reply. */
	UPROPERTY(BlueprintAssignable, Category = "Tickmind")
	FTickmindMemoryEvent OnMemory;

	/** Gives one of TalkActions its function, which is called once, before the character's first word. */
	UFUNCTION(BlueprintCallable, Category = "Tickmind")
	void BindTalkAction(const FString& ActionId, FTickmindRunAction Run);

	/** The player's line, which cancels a reply under way. Actions, ids with words, are offered after TalkActions. */
	UFUNCTION(BlueprintCallable, Category = "Tickmind", meta = (AutoCreateRefTerm = "Actions"))
	void Say(const FString& Text, const FString& Context, const TMap<FString, FString>& Actions);

	/** Stops the reply under way. */
	UFUNCTION(BlueprintCallable, Category = "Tickmind")
	void Cancel();

	/** Tells the character what has happened. */
	UFUNCTION(BlueprintCallable, Category = "Tickmind")
	void Note(const FString& Text);

	/** Has the model read ahead, as the player walks up. */
	UFUNCTION(BlueprintCallable, Category = "Tickmind")
	void Warm(const FString& Context);

	/** Ends the conversation. The next one begins with this memory, or afresh if it is empty. */
	UFUNCTION(BlueprintCallable, Category = "Tickmind")
	void Restore(const FString& Saved);

protected:
	virtual void Leave() override;

private:
	/** Like GetMind, and null unless the conversation is open by then. */
	UTickmindSubsystem* Open();
	tickmind::TalkActions Offer() const;

	virtual void on_filler(tickmind::Id Reply, const std::string& Text) override;
	virtual void on_token(tickmind::Id Reply, const std::string& Text, const std::string& Action) override;
	virtual void on_sentence(tickmind::Id Reply, const std::string& Text) override;
	virtual void on_said(tickmind::Id Reply, const tickmind::Reply& Whole) override;
	virtual void on_memory(tickmind::Id Talk) override;

	TMap<FString, FTickmindRunAction> Runs;
	tickmind::Id OpenTalk = 0;
	tickmind::Id LastReply = 0;
};
