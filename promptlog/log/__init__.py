"""The log file: its records, settings, writer, scanner and follower."""
