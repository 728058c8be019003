"""Requests written out in other formats."""
