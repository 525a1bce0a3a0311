"""The logic and self-tests of LVSnake."""
