"""Read-only tools that give an agent its past sessions."""
