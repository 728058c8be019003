"""Answers laid out as text, for the command line and the browser alike."""
