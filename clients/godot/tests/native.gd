extends "suite.gd"
## The transport to the native library. The extension is not in this project, so a fake stands in its place.

const FakeLibrary := preload("fake_library.gd")
const ScriptPlayer := preload("script_player.gd")


func test_the_conformance_scripts_are_played() -> void:
	var text := FileAccess.get_file_as_string(settings.conformance.path_join("scripts.json"))
	var scripts: Dictionary = JSON.parse_string(text)
	var results := {}
	for script: String in scripts:
		results[script] = ScriptPlayer.new().play(settings.conformance, scripts[script])
	var file := FileAccess.open(settings.scratch.path_join("results.json"), FileAccess.WRITE)
	file.store_string(JSON.stringify(results, "", false, true))
	file.close()


func test_without_the_extension_the_model_is_unavailable_and_the_policy_answers() -> void:
	var mind := new_mind()
	same(mind.load_policy(settings.keeper), "")
	mind.load_model()
	var ticket := mind.ask("keeper", shot(-2), 9.0)
	await ticket.finished
	same([mind.model_status.get("status"), ticket.answer.action], ["unavailable", &"left"])
	check("native library is missing" in mind.model_status.get("error", ""))
	mind.stop_server()
	same(mind.model_status, {})


func test_the_library_is_opened_by_an_update_is_never_left_for_silence_and_ends_with_the_node() -> void:
	var mind := new_mind()
	var library := FakeLibrary.new()
	library.load_into(mind, 2, "/saves/answers.db")
	check(not library.is_open)
	await mind.connected
	same(library.options, '{"model":"model.gguf","store":"/saves/answers.db","threads":2}')
	for second in 200:
		mind._link.poll(mind._link._polled_ms + 1000)
	check(mind.is_connected_to_server() and not mind._link.is_hung())
	await frames(1)
	mind.free()
	check(not library.is_open)


func test_a_library_with_another_protocol_is_closed_for_good() -> void:
	var mind := new_mind()
	var library := FakeLibrary.new()
	library.said = ['{"type": "hello", "protocol": 2}']
	library.load_into(mind)
	await mind.model_status_changed
	check("protocol 2" in mind.model_status.error and not library.is_open and mind._link._transport == null)


func test_a_flood_is_spread_over_frames() -> void:
	var mind := new_mind()
	var library := FakeLibrary.new()
	library.load_into(mind)
	await mind.connected
	await frames(1)
	library.said.resize(20_000)
	library.said.fill('{"type": "news"}')
	mind._update(0.0)
	check(not library.said.is_empty())
