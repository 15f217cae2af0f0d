#include "TickmindHost.h"

#include "IWebSocket.h"
#include "Misc/ConfigCacheIni.h"
#include "TickmindLog.h"
#include "TickmindText.h"
#include "WebSocketsModule.h"

namespace tickmind
{
#if WITH_WEBSOCKETS
namespace
{
/** The engine calls a socket's delegates on the game's thread. */
class FEngineSocket final : public Transport
{
	virtual void open(const std::string& Url, const Headers& Pairs, Receiver& Target) override
	{
		TMap<FString, FString> Upgrade;
		for (const auto& Pair : Pairs)
		{
			Upgrade.Add(FromUtf8(Pair.first), FromUtf8(Pair.second));
		}
		Socket = FWebSocketsModule::Get().CreateWebSocket(FromUtf8(Url), TArray<FString>(), Upgrade);
		// Not OnMessage, which has a limit of its own, and garbles a character that is split between two reads.
		Socket->OnRawMessage().AddLambda([this, &Target](const void* Data, SIZE_T Size, SIZE_T BytesRemaining)
		{
			Frame.append(static_cast<const char*>(Data), Size);
			if (BytesRemaining == 0)
			{
				Target.on_frame(std::exchange(Frame, {}));
			}
		});
		Socket->OnConnected().AddLambda([this] { WarnIfSlow(); });
		Socket->OnConnectionError().AddLambda([&Target](const FString& Error) { Target.on_closed(ToUtf8(Error)); });
		Socket->OnClosed().AddLambda([&Target](int32, const FString& Why, bool) { Target.on_closed(ToUtf8(Why)); });
		Socket->Connect();
	}

	virtual void send(std::string_view Text) override
	{
		Socket->Send(Text.data(), Text.size(), /*bIsBinary*/ false);
	}

	virtual void close() override
	{
		// The engine keeps the socket until it has closed, which may be after this object has gone.
		Socket->OnRawMessage().Clear();
		Socket->OnConnected().Clear();
		Socket->OnConnectionError().Clear();
		Socket->OnClosed().Clear();
		Socket->Close();
		Socket.Reset();
		Frame.clear();
	}

	/** The engine's socket thread writes one message each time that it wakes, by default 30 times a second. */
	void WarnIfSlow()
	{
		double Seconds = 1.0 / 30;
		const TCHAR* Section = TEXT("WebSockets.LibWebSockets");
		GConfig->GetDouble(Section, TEXT("ThreadTargetFrameTimeInSeconds"), Seconds, GEngineIni);
		if (Seconds > 0.005 && !std::exchange(bWarned, true))
		{
			UE_LOG(LogTickmind, Warning, TEXT("Messages to the server may queue up. In DefaultEngine.ini, under ")
				TEXT("[WebSockets.LibWebSockets], set ThreadTargetFrameTimeInSeconds=0.001"));
		}
	}

	TSharedPtr<IWebSocket> Socket;
	std::string Frame;
	bool bWarned = false;
};
}

std::unique_ptr<Transport> MakeSocket() { return std::make_unique<FEngineSocket>(); }
#else
std::unique_ptr<Transport> MakeSocket() { return nullptr; }
#endif
}
