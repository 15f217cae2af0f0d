"""Training a student on the model's answers, and validating it."""
