"""The models that answer questions. Only `local` and `function` are light enough for the game's process."""
