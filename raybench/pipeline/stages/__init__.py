"""The stages of a study. Each is a coroutine that awaits its tasks, so all work starts as soon as it can."""
