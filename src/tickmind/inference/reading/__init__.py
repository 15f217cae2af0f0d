"""Reading a prompt into rules: what a model found in its words, and the rules that fit that and the examples."""
