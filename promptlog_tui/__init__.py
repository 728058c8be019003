"""The browser behind `promptlog tui`."""
