"""Questions about requests, as functions with no interface of their own."""
