"""Recording a run and replaying it, as wrappers around the engine."""
