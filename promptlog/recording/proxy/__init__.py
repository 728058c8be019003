"""A reverse proxy that records what passes through it. Its libraries are the `proxy` extra."""
