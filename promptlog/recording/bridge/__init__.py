"""The Python child of an agent's plugin: it turns hook events into records. shims/bridge.js is the other end."""
