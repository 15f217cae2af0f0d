#pragma once

#include <memory>

#include "CoreMinimal.h"
#include "TickmindCore/host.h"
#include "TickmindCore/library.h"

namespace tickmind
{
// Each is null on a platform that lacks it.
std::unique_ptr<Transport> MakeSocket();
std::unique_ptr<Process> MakeProcess();

FString PluginFolder();
/** Loads it at the first call, and keeps it. */
const NativeLibrary& GetNativeLibrary();
}
