"""Everything that a game ships: the native library, the model, the policies, the client and the licences."""
