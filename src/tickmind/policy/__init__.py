"""What answers with no model: the table, the student, and their file."""
