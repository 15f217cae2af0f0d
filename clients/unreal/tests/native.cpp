// Through dlopen, against tests/clients/stand_in.c.
#include "../Tickmind/Source/Tickmind/Private/Core/json_value.h"
#include "stand_in.h"

TEST(the_library_is_opened_by_an_update_is_never_left_for_silence_and_ends_with_the_client) {
    const StandIn library{R"({"model":"modèle.gguf","threads":2,"store":"answers.db"})"};
    {
        Client client;
        EventLog events;
        client.load_model(load_library(setting("WHOLE")), {"modèle.gguf", 2, "answers.db"});
        CHECK(!library.is_open());
        for (int second = 0; second < 200; ++second)
            client.update(1, 1, events);
        CHECK(library.is_open() && events.connections == std::vector<bool>{true} && events.warnings.empty());
    }
    CHECK(!library.is_open());
}

TEST(a_flood_from_the_library_is_read_over_several_frames) {
    Client client;
    EventLog events;
    client.load_model(load_library(setting("WHOLE")), {"flood.gguf", 0, ""});
    client.update(frame_s, frame_s, events);
    for (int i = 1; i <= 1000; ++i)
        StandIn{"flood.gguf"}.say(Fields().text("type", "status").whole("progress", i).dump());
    client.update(frame_s, frame_s, events);
    CHECK(events.model.progress > 0 && events.model.progress < 500);
    for (int frame = 0; frame < 3; ++frame)
        client.update(frame_s, frame_s, events);
    CHECK(events.model.progress == 1000);
}

TEST(a_library_that_is_of_no_use_leaves_a_game_on_its_baked_policy) {
    const Texts cases[] = {
        {setting("WHOLE") + ".missing", "model.gguf", "did not load"},
        {setting("FOREIGN"), "model.gguf", "did not load"},
        {setting("PARTIAL"), "model.gguf", "lacks tickmind_send"},
        {setting("WHOLE"), "too large", "out of memory"},
        {setting("WHOLE"), "later protocol", "protocol 2"},
    };
    for (const Texts &each : cases) {
        Client client;
        EventLog events;
        load(client, setting("KEEPER"));
        client.load_model(load_library(each[0]), {each[1], 0, ""});
        client.update(frame_s, frame_s, events);
        const Id ticket = client.ask("keeper", header(-2), 9);
        client.update(frame_s, 60, events);
        CHECK(events.model.status == "unavailable" && has(events.model.error, each[2]));
        CHECK(events.answers[ticket].action() == "left" && events.warnings.size() == 1 && !StandIn{each[1]}.is_open());
    }
}
