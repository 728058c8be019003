"""The regions of the browser: the two lists, and the tabs of a request."""
