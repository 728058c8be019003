"""Ways to get requests into the log. Not named `capture`: that is the function that `promptlog` exports."""
