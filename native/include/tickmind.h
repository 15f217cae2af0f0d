/* tickmind's native library: a language model in the game's own process, behind the messages of docs/protocol.md.
 *
 * All texts are UTF-8. No function throws or waits for the model. A host may be used by one thread at a time.
 */
#ifndef TICKMIND_H
#define TICKMIND_H

#if !defined(TICKMIND_BUILDING)
#define TICKMIND_API
#elif defined(_WIN32)
#define TICKMIND_API __declspec(dllexport)
#else
#define TICKMIND_API __attribute__((visibility("default")))
#endif

#ifdef __cplusplus
extern "C" {
#endif

struct tickmind_host;

/* Define TICKMIND_NO_TYPEDEF in C++ that has a namespace of this name. */
#if !defined(TICKMIND_BUILDING) && !defined(TICKMIND_NO_TYPEDEF)
typedef struct tickmind_host tickmind;
#endif

/* Begins to load the model. `options` is JSON: {"model": "PATH.gguf", "threads"?: 2, "store"?: "PATH"}.
 * Faults come as `error` and `status` messages. It returns NULL only if the system has no memory or threads left. */
TICKMIND_API struct tickmind_host *tickmind_open(const char *options);

/* Takes a copy of one message. */
TICKMIND_API void tickmind_send(struct tickmind_host *host, const char *message);

/* The next message, or NULL. It is valid until the next call for this host. */
TICKMIND_API const char *tickmind_poll(struct tickmind_host *host);

/* Stops all work and frees the host. It returns within 200 ms, and leaves the rest to the background. */
TICKMIND_API void tickmind_close(struct tickmind_host *host);

#ifdef __cplusplus
}
#endif

#endif
