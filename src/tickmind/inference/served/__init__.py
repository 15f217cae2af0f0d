"""Models behind a server. They are asked for JSON, and nothing that they send is trusted."""
