"""The embedded model. It scores each action's words as the end of a reply, and generates nothing."""
