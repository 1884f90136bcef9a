"""Serves the working folder on the given port, a thread per connection, until stdin ends."""

import http.server
import sys
import threading


class Handler(http.server.SimpleHTTPRequestHandler):
    def log_request(self, code="-", size="-"):
        pass


class Server(http.server.ThreadingHTTPServer):
    request_queue_size = 128
    # So that closing the server waits for them.
    daemon_threads = False


with Server(("127.0.0.1", int(sys.argv[1])), Handler) as server:
    threading.Thread(target=server.serve_forever).start()
    sys.stdin.read()
    server.shutdown()
