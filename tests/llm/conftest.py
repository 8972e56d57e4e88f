from tests.traits.conftest import a_store_each, classes, server

__all__ = ["a_store_each", "classes", "server"]
