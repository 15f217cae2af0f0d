#include "TickmindSubsystem.h"

#include "Engine/GameInstance.h"
#include "Engine/World.h"
#include "HAL/FileManager.h"
#include "Misc/App.h"
#include "Misc/FileHelper.h"
#include "Misc/Paths.h"
#include "TickmindHost.h"
#include "TickmindLog.h"
#include "TickmindSettings.h"
#include "TickmindText.h"

using tickmind::FromUtf8;
using tickmind::ToUtf8;

UTickmindSubsystem* UTickmindSubsystem::Find(const UObject& InWorld)
{
	const UWorld* World = InWorld.GetWorld();
	return World ? UGameInstance::GetSubsystem<UTickmindSubsystem>(World->GetGameInstance()) : nullptr;
}

void UTickmindSubsystem::Initialize(FSubsystemCollectionBase& Collection)
{
	Super::Initialize(Collection);
	Client = MakeUnique<tickmind::Client>(tickmind::MakeSocket(), tickmind::MakeProcess());
	Router = MakeUnique<tickmind::Router>(*Client, *this);
	bRunning = true;

	const FString Data = FPaths::ConvertRelativePathToFull(tickmind::PluginFolder() / TEXT("Data"));
	TArray<FString> Packaged;
	IFileManager::Get().FindFiles(Packaged, *(Data / TEXT("*.policy.json")), /*Files*/ true, /*Directories*/ false);
	for (const FString& File : Packaged)
	{
		LoadPolicy(Data / File);
	}

	const UTickmindSettings& Settings = *GetDefault<UTickmindSettings>();
	for (const FString& Path : Settings.Policies)
	{
		LoadPolicy(Path);
	}
	if (Settings.Server == ETickmindServer::Start)
	{
		StartServer();
	}
	else if (Settings.Server == ETickmindServer::Connect)
	{
		Connect(Settings.Url, Settings.Token);
	}
	else if (FPaths::FileExists(Data / TEXT("model.gguf")))
	{
		LoadModel();
	}
}

void UTickmindSubsystem::Deinitialize()
{
	bRunning = false;
	Disconnect();
	Super::Deinitialize();
}

bool UTickmindSubsystem::LoadPolicy(const FString& Path)
{
	const FString File = FPaths::IsRelative(Path) ? FPaths::ProjectContentDir() / Path : Path;
	TArray<uint8> Bytes;
	std::string Error = "it cannot be read; is its folder among the non-asset directories to package?";
	if (FFileHelper::LoadFileToArray(Bytes, *File) &&
		Client->load_policy(std::string_view(reinterpret_cast<const char*>(Bytes.GetData()), Bytes.Num()), Error))
	{
		return true;
	}
	UE_LOG(LogTickmind, Error, TEXT("%s: %s"), *File, *FromUtf8(Error));
	return false;
}

void UTickmindSubsystem::Define(const FString& Decision, const FString& Toml)
{
	Client->define(ToUtf8(Decision), ToUtf8(Toml));
}

void UTickmindSubsystem::Prepare(const FString& Decision, int32 MaxCells)
{
	Client->prepare(ToUtf8(Decision), MaxCells);
}

void UTickmindSubsystem::Throttle(const FString& Level)
{
	Client->throttle(ToUtf8(Level));
}

FTickmindStats UTickmindSubsystem::GetStats(const FString& Decision) const
{
	return FTickmindStats(Client->stats(ToUtf8(Decision)));
}

void UTickmindSubsystem::LoadModel(const FString& Path, int32 Threads, const FString& Store)
{
	IFileManager& Files = IFileManager::Get();
	const FString Model = FPaths::IsRelative(Path) ? tickmind::PluginFolder() / TEXT("Data") / Path : Path;
	tickmind::ModelOptions Options;
	Options.path = ToUtf8(Files.ConvertToAbsolutePathForExternalAppForRead(*Model));
	Options.threads = Threads;
	if (!Store.IsEmpty())
	{
		const FString File = FPaths::IsRelative(Store) ? FPaths::ProjectSavedDir() / Store : Store;
		Files.MakeDirectory(*FPaths::GetPath(File), /*Tree*/ true);
		Options.store = ToUtf8(Files.ConvertToAbsolutePathForExternalAppForWrite(*File));
	}
	Client->load_model(tickmind::GetNativeLibrary(), std::move(Options));
}

void UTickmindSubsystem::StartServer()
{
	const UTickmindSettings& Settings = *GetDefault<UTickmindSettings>();
	const FString Inherited = FPlatformMisc::GetEnvironmentVariable(TEXT("TICKMIND_TOKEN"));
	Client->start_server({ToUtf8(Settings.Command), ToUtf8(Settings.Arguments), ToUtf8(Inherited)});
}

void UTickmindSubsystem::Connect(const FString& Url, const FString& Token)
{
	Client->connect(ToUtf8(Url), ToUtf8(Token));
}

void UTickmindSubsystem::Disconnect()
{
	Client->disconnect();
}

bool UTickmindSubsystem::IsConnected() const
{
	return Client->connected();
}

void UTickmindSubsystem::Tick(float DeltaTime)
{
	const UWorld* World = GetTickableGameObjectWorld();
	Client->update(World && !World->IsPaused() ? DeltaTime : 0.0f, FApp::GetDeltaTime(), *Router);
}

UWorld* UTickmindSubsystem::GetTickableGameObjectWorld() const
{
	return bRunning ? GetGameInstance()->GetWorld() : nullptr;
}

TStatId UTickmindSubsystem::GetStatId() const
{
	RETURN_QUICK_DECLARE_CYCLE_STAT(UTickmindSubsystem, STATGROUP_Tickables);
}

void UTickmindSubsystem::on_connection(bool bConnected)
{
	OnConnectionChanged.Broadcast(bConnected);
}

void UTickmindSubsystem::on_model_status(const tickmind::ModelStatus& Now)
{
	ModelStatus.Model = FromUtf8(Now.model);
	ModelStatus.Status = FromUtf8(Now.status);
	ModelStatus.Stage = FromUtf8(Now.stage);
	ModelStatus.Progress = Now.progress;
	ModelStatus.Error = FromUtf8(Now.error);
	ModelStatus.Notice = FromUtf8(Now.notice);
	OnModelStatus.Broadcast(ModelStatus);
}

void UTickmindSubsystem::on_log(tickmind::LogLevel Level, const std::string& Message)
{
	if (Level == tickmind::LogLevel::Warning)
	{
		UE_LOG(LogTickmind, Warning, TEXT("%s"), *FromUtf8(Message));
	}
	else
	{
		UE_LOG(LogTickmind, Log, TEXT("server: %s"), *FromUtf8(Message));
	}
}
