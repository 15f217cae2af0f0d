#include "TickmindHost.h"

#include "HAL/FileManager.h"
#include "HAL/PlatformProcess.h"
#include "Interfaces/IPluginManager.h"
#include "Misc/Paths.h"
#include "TickmindText.h"

namespace tickmind {
namespace {
NativeLibrary Failed(const FString &Cause) {
    NativeLibrary Library;
    Library.error = ToUtf8(Cause);
    return Library;
}

NativeLibrary LoadNativeLibrary() {
#if PLATFORM_DESKTOP
    const TCHAR *File = PLATFORM_WINDOWS ? TEXT("Win64/tickmind.dll")
                        : PLATFORM_MAC   ? TEXT("Mac/libtickmind.dylib")
                                         : TEXT("Linux/libtickmind.so");
    const FString Packaged = PluginFolder() / TEXT("Binaries/ThirdParty") / File;
    const FString Path = IFileManager::Get().ConvertToAbsolutePathForExternalAppForRead(*Packaged);
    if (!FPaths::FileExists(Path)) {
        return Failed(Path + TEXT(" is missing; `tickmind package` writes it"));
    }
    // It may need the libraries beside it.
    const FString Folder = FPaths::GetPath(Path);
    FPlatformProcess::PushDllDirectory(*Folder);
    void *Handle = FPlatformProcess::GetDllHandle(*Path);
    FPlatformProcess::PopDllDirectory(*Folder);
    if (!Handle) {
        return Failed(Path + TEXT(" is not for this system, or needs a library that is missing"));
    }
    return NativeLibrary::resolve(
        [Handle](const char *Name) { return FPlatformProcess::GetDllExport(Handle, *FromUtf8(Name)); });
#else
    return Failed(TEXT("the plugin loads it only on Windows, macOS and Linux"));
#endif
}
} // namespace

FString PluginFolder() {
    return IPluginManager::Get().FindPlugin(TEXT("Tickmind"))->GetBaseDir();
}

const NativeLibrary &GetNativeLibrary() {
    static const NativeLibrary Library = LoadNativeLibrary();
    return Library;
}
} // namespace tickmind
