"""The models that answer requests. Only the modules at this level are light enough for the game's process."""
