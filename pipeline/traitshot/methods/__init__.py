"""The ways to turn a task into a head that scores the classes."""
