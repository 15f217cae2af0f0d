"""The errors that the library raises."""


class TickmindError(Exception):
    """The base of every error that tickmind raises."""


class DefinitionError(TickmindError, ValueError):
    """A decision, a model or an option is not valid."""


class StateError(TickmindError, ValueError):
    """A state does not fit its decision."""


class ModelError(TickmindError):
    """The model cannot be had, or cannot answer."""


class StoreError(TickmindError):
    """A file of stored answers cannot be used."""


class PackageError(TickmindError):
    """The native library cannot be built, or a game's files cannot be written."""
