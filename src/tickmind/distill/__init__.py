"""Training the student. Only `lesson` is light enough for the game's process."""
