"""The one loop between the lookups and the models. It does no I/O; hosts and the store do that."""
