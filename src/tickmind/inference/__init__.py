"""The models that answer questions. Only the modules at this level are light enough for the game's process."""
