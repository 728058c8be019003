"""A small log that shows off each feature."""

from pathlib import Path

DEMO_LOG = Path(__file__).with_name("demo.ndjson")
