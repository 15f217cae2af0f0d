#include "TickmindHost.h"

#include "HAL/PlatformProcess.h"
#include "Misc/Paths.h"
#include "TickmindLog.h"
#include "TickmindText.h"

#if PLATFORM_UNIX || PLATFORM_MAC
#include <signal.h>
#endif

namespace tickmind
{
#if PLATFORM_DESKTOP
namespace
{
struct FChildPipe
{
	void* ReadEnd = nullptr;
	void* WriteEnd = nullptr;

	bool Open() { return FPlatformProcess::CreatePipe(ReadEnd, WriteEnd); }
	void Close() { FPlatformProcess::ClosePipe(std::exchange(ReadEnd, nullptr), std::exchange(WriteEnd, nullptr)); }

	std::string Read() const
	{
		TArray<uint8> Bytes;
		const bool bAny = FPlatformProcess::ReadPipeToArray(ReadEnd, Bytes);
		return bAny ? std::string(reinterpret_cast<const char*>(Bytes.GetData()), Bytes.Num()) : std::string();
	}
};

/** A bare name is left for the system to find. */
FString Located(const FString& Program)
{
	if (FPaths::GetCleanFilename(Program) == Program)
	{
		return Program;
	}
	const FString Project = FPaths::ConvertRelativePathToFull(FPaths::ProjectDir());
	const FString Path = FPaths::ConvertRelativePathToFull(Project, Program);
	return PLATFORM_WINDOWS && FPaths::GetExtension(Path).IsEmpty() ? Path + TEXT(".exe") : Path;
}

FString Quoted(const FString& Argument)
{
	const bool bWouldEscape = PLATFORM_WINDOWS && Argument.EndsWith(TEXT("\\"));
	return FString::Printf(TEXT("\"%s%s\""), *Argument, bWouldEscape ? TEXT("\\") : TEXT(""));
}

class FEngineProcess final : public Process
{
	virtual std::uint32_t parent_id() const override { return FPlatformProcess::GetCurrentProcessId(); }

	virtual bool start(const Texts& Command) override
	{
		TArray<FString> Arguments;
		for (std::size_t Index = 1; Index < Command.size(); ++Index)
		{
			if (Command[Index].find('"') != std::string::npos)
			{
				UE_LOG(LogTickmind, Warning, TEXT("Unreal cannot pass on an argument with a quotation mark in it"));
				return false;
			}
			Arguments.Add(Quoted(FromUtf8(Command[Index])));
		}
		// On Linux and macOS, CloseProc would wait for a child that is not detached. On Windows, a detached child has
		// no hidden console to hand down, so its own children would open windows.
		constexpr bool bDetached = !PLATFORM_WINDOWS;
		if (Output.Open() && Errors.Open())
		{
			Handle = FPlatformProcess::CreateProc(*Located(FromUtf8(Command[0])), *FString::Join(Arguments, TEXT(" ")),
				bDetached, /*bLaunchHidden*/ true, /*bLaunchReallyHidden*/ true, &ProcessId,
				/*PriorityModifier*/ 0, /*WorkingDirectory*/ nullptr,
				Output.WriteEnd, /*stdin*/ nullptr, Errors.WriteEnd);
		}
		if (!Handle.IsValid())
		{
			Output.Close();
			Errors.Close();
		}
		return Handle.IsValid();
	}

	virtual bool running() override { return FPlatformProcess::IsProcRunning(Handle); }
	virtual std::string read_output() override { return Output.Read(); }
	virtual std::string read_errors() override { return Errors.Read(); }

	virtual void kill() override
	{
#if PLATFORM_UNIX || PLATFORM_MAC
		// There, TerminateProc only asks the child to end.
		if (ProcessId != 0 && running())
		{
			::kill(static_cast<pid_t>(ProcessId), SIGKILL);
		}
#endif
	}

	virtual void stop() override
	{
		if (running())
		{
			// On Windows, the tickmind.exe that pip writes is only a launcher, and the server is its child.
			FPlatformProcess::TerminateProc(Handle, /*KillTree*/ PLATFORM_WINDOWS != 0);
		}
		FPlatformProcess::CloseProc(Handle);
		Handle.Reset();
		Output.Close();
		Errors.Close();
	}

	FProcHandle Handle;
	uint32 ProcessId = 0;
	FChildPipe Output, Errors;
};
}

std::unique_ptr<Process> MakeProcess() { return std::make_unique<FEngineProcess>(); }
#else
std::unique_ptr<Process> MakeProcess() { return nullptr; }
#endif
}
