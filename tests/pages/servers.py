"""traitshot's servers on a free port of the loopback address, in a thread of the tests' own process."""

import threading
from contextlib import contextmanager

import httpx


@contextmanager
def running(address, app, *options):
    """A client of the running server. It has no token."""
    server = address.server(app, *options)
    thread = threading.Thread(target=server.run, args=([address.socket],))
    thread.start()
    try:
        with httpx.Client(base_url=address._replace(token=None).url(), trust_env=False, timeout=120) as client:
            yield client
    finally:
        server.should_exit = True
        thread.join()
