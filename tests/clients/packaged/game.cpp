// The game of test_packaged_games.py, which describes its launches and what it prints. It does the subsystem's work itself.

#include <dlfcn.h>

#include <chrono>
#include <cstdio>
#include <fstream>
#include <iostream>
#include <iterator>
#include <thread>

#include "TickmindCore/client.h"

namespace game {

using namespace tickmind;

constexpr double frame_s = 0.033;
constexpr const char* save = "mara.json";

void tell(const char* key, std::string_view text) {
    std::printf("[\"%s\", \"", key);
    for (const unsigned char byte : text) std::printf(byte < ' ' || byte == '"' || byte == '\\' ? "\\u%04x" : "%c", byte);
    std::cout << "\"]" << std::endl;
}

void tell(const char* key, Source source) {
    const char* names[] = {"none", "fallback", "forced", "cache", "student", "model", "rule", "guess"};
    tell(key, names[static_cast<int>(source)]);
}

std::string read_file(const std::string& path) {
    std::ifstream file(path);
    return {std::istreambuf_iterator<char>(file), {}};
}

ActionResult sell(const Arguments& given) {
    const std::string result = "You sold " + std::to_string(given.whole("count")) + " " + given.text("item") + ".";
    tell("ran", result);
    return {result};
}

class Game : Listener {
public:
    Game(const std::string& plugin, std::string launch) : launch_(std::move(launch)) {
        std::string error;
        if (!client_.load_policy(read_file(plugin + "/Data/guard.policy.json"), error)) std::cout << error << std::endl;
        void* handle = dlopen((plugin + "/Binaries/ThirdParty/Linux/libtickmind.so").c_str(), RTLD_NOW);
        NativeLibrary library;
        if (handle) library = NativeLibrary::resolve([=](const char* name) { return dlsym(handle, name); });
        else library.error = dlerror();
        client_.load_model(library, {plugin + "/Data/model.gguf", 0, "tickmind.db"});
        seen_.set_number("distance", 9).set_flag("stranger", true).set_text("light", "dusk");
    }

    void play() {
        tell("before", client_.explain("guard", seen_)->answer.source);
        until([&] { return client_.connected(); });
        if (launch_ == "quit-loading") return;
        until([&] { return status_ != "loading"; });
        tell("status", status_);
        guard();
        shop();
    }

private:
    void guard() {
        if (launch_ == "first") {
            client_.ask("guard", seen_, 600);
            until([&] { return is_answered_; });
        } else if (launch_ == "second") {
            until([&] { return client_.explain("guard", seen_)->answer.source == Source::Cache; });
            tell("action", client_.decide("guard", seen_).action());
        }
    }

    void shop() {
        Character character;
        character.persona = "You are Mara, a gruff but fair shopkeeper.";
        character.lore_files = {"elmsford.md"};
        character.lines = {"Not now."};
        if (launch_ == "second") character.memory = read_file(save);
        const Id mara = client_.talk(character);

        Line line;
        line.seed = 1;
        if (launch_ == "quit-speaking") {
            line.text = "Tell me a long story.";
            line.max_tokens = 200;
            client_.say(mara, line);
            until([&] { return is_speaking_; });
            return;
        }
        line.max_tokens = 16;
        line.within_s = 600;
        if (launch_ == "second") {
            line.text = "Who keeps the key of the crypt?";
        } else {
            line.text = "Two ropes, please.";
            TalkAction selling("sell goods to the player", sell);
            selling.choice("item", {"potion", "rope"}).range("count", 1, 20);
            selling.example(line.text, Arguments().set_text("item", "rope").set_whole("count", 2));
            line.actions = {{"sell", selling}};
        }
        client_.say(mara, line);
        until([&] { return has_spoken_; });
        std::ofstream(save) << client_.memory(mara);
        tell("saved", client_.memory(mara));
    }

    void until(const std::function<bool()>& holds) {
        while (!holds()) {
            std::this_thread::sleep_for(std::chrono::duration<double>(frame_s));
            client_.update(frame_s, frame_s, *this);
        }
    }

    void on_model_status(const ModelStatus& model) override { status_ = model.status; }
    void on_log(LogLevel, const std::string& message) override { std::cout << message << std::endl; }

    void on_answered(Id, TicketStatus, const Answer& answer) override {
        tell("ticket", answer.source);
        tell("action", answer.action());
        is_answered_ = true;
    }

    void on_token(Id, const std::string& text, const std::string&) override {
        tell("token", text);
        is_speaking_ = true;
    }

    void on_said(Id, const Reply& reply) override {
        tell("speaker", reply.source);
        tell("said", reply.text);
        for (const std::string& source : reply.sources) tell("lore", source);
        if (!reply.action.empty()) tell("result", reply.result);
        has_spoken_ = true;
    }

    Client client_;
    State seen_;
    std::string launch_, status_ = "loading";
    bool is_answered_ = false, is_speaking_ = false, has_spoken_ = false;
};

}  // namespace game

int main(int, char** arguments) { game::Game(arguments[1], arguments[2]).play(); }
