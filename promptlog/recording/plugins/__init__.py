"""Putting a plugin into an agent, taking it out, and finding why it logs nothing."""
