"""From a checkpoint to the files that a runtime loads."""
