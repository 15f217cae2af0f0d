// Each line of the input is one message to a session. It has no model, so all happens on this thread.
#include "session.h"
#include "text/text.h"

using namespace tickmind;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Outbox outbox;
    Worker worker(nullptr);
    ModelClient model(worker, outbox);
    SearchClient search(worker, outbox);
    Session session({outbox, worker, model, search});
    for (const std::string &frame : split({reinterpret_cast<const char *>(data), size}, '\n')) {
        session.receive(frame);
        session.advance();
        while (const char *text = outbox.take()) {
            // Any other exception than an `Error` means that a check is missing.
            const Json message = Json::parse(text);
            if (message["type"] == "error" && message["status"] == static_cast<int>(Status::failed)) {
                throw std::logic_error(text);
            }
        }
    }
    return 0;
}
