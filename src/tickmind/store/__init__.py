"""What is kept on disk between launches."""
