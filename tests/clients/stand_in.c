/* The native library's four functions, with no model. It says hello, and then only what a test tells it to. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

typedef struct Message {
    struct Message *next;
    char text[];
} Message;

typedef struct {
    Message *first, *last, *taken;
} Queue;

typedef struct Host {
    struct Host *next;
    char *options;
    Queue said, heard;
} Host;

/* Tests run side by side, but each keeps its own host to one thread. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Host *hosts;

static void push(Queue *queue, const char *text) {
    Message *message = calloc(1, sizeof(Message) + strlen(text) + 1);
    strcpy(message->text, text);
    *(queue->first ? &queue->last->next : &queue->first) = message;
    queue->last = message;
}

/* Frees the one before, so that a client that keeps it is caught. */
static const char *take(Queue *queue) {
    free(queue->taken);
    queue->taken = queue->first;
    if (!queue->taken)
        return NULL;
    queue->first = queue->taken->next;
    return queue->taken->text;
}

Host *tickmind_open(const char *options) {
    if (strstr(options, "too large"))
        return NULL;
    Host *host = calloc(1, sizeof(Host));
    host->options = strdup(options);
    int is_later = strstr(options, "later protocol") != NULL;
    push(&host->said, is_later ? "{\"type\":\"hello\",\"protocol\":2}" : "{\"type\":\"hello\",\"protocol\":1}");
    pthread_mutex_lock(&lock);
    host->next = hosts;
    hosts = host;
    pthread_mutex_unlock(&lock);
    return host;
}

#ifndef WITHOUT_SEND
void tickmind_send(Host *host, const char *message) {
    push(&host->heard, message);
}
#endif

const char *tickmind_poll(Host *host) {
    return take(&host->said);
}

void tickmind_close(Host *host) {
    pthread_mutex_lock(&lock);
    Host **place = &hosts;
    while (*place != host)
        place = &(*place)->next;
    *place = host->next;
    pthread_mutex_unlock(&lock);
    while (take(&host->said) || take(&host->heard)) {
    }
    free(host->options);
    free(host);
}

/* The open host whose options have these words, or NULL. */
Host *stand_in_find(const char *words) {
    pthread_mutex_lock(&lock);
    Host *host = hosts;
    while (host && !strstr(host->options, words))
        host = host->next;
    pthread_mutex_unlock(&lock);
    return host;
}

void stand_in_say(Host *host, const char *message) {
    push(&host->said, message);
}

/* The client's next message, or NULL. */
const char *stand_in_heard(Host *host) {
    return take(&host->heard);
}
