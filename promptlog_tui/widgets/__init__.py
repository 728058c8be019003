"""Views that paint only the rows in sight, so that their cost does not grow with a log."""
