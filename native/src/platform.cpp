#include "platform.h"

#include <fstream>
#include <string>

#if defined(_WIN32)
#include <windows.h>
#else
#include <dlfcn.h>
#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>
#endif

namespace tickmind {

#if defined(_WIN32)

void lower_this_threads_priority() {
    SetThreadPriority(GetCurrentThread(), THREAD_PRIORITY_BELOW_NORMAL);
}

std::optional<uint64_t> available_memory() {
    return std::nullopt;
}

std::filesystem::path pin_library() {
    constexpr DWORD longest_path = 32'768;
    HMODULE library = nullptr;
    GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN,
                       reinterpret_cast<LPCWSTR>(&pin_library), &library);
    std::wstring path(longest_path, L'\0');
    path.resize(GetModuleFileNameW(library, path.data(), longest_path));
    return std::filesystem::path(path).parent_path();
}

#else

std::filesystem::path pin_library() {
    Dl_info library{};
    if (dladdr(reinterpret_cast<void *>(&pin_library), &library) == 0) {
        return {};
    }
    dlopen(library.dli_fname, RTLD_NOW | RTLD_NOLOAD | RTLD_NODELETE);
    return std::filesystem::absolute(library.dli_fname).parent_path();
}

#if defined(__APPLE__)

void lower_this_threads_priority() {
    pthread_set_qos_class_self_np(QOS_CLASS_UTILITY, 0);
}

std::optional<uint64_t> available_memory() {
    return std::nullopt;
}

#else

// On Linux this sets the calling thread alone, and the threads that it starts.
void lower_this_threads_priority() {
    setpriority(PRIO_PROCESS, 0, 19);
}

std::optional<uint64_t> available_memory() {
    std::ifstream info("/proc/meminfo");
    const std::string key = "MemAvailable:";
    for (std::string line; std::getline(info, line);) {
        if (line.rfind(key, 0) == 0) {
            return 1024 * std::stoull(line.substr(key.size()));
        }
    }
    return std::nullopt;
}

#endif
#endif

} // namespace tickmind
