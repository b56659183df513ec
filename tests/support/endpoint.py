"""A server on loopback that speaks OpenAI's chat interface, and says what a test tells it to."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Refusal(Exception):
    """Raised by a model, with a status and a message."""


class Raw:
    """A model that is given the request's whole body, and gives the whole answer's."""

    def __init__(self, answer):
        self.answer = answer


def completion(content, finish_reason="stop", **fields):
    return {"choices": [{"message": {"content": content, **fields}, "finish_reason": finish_reason}]}


@contextmanager
def endpoint(listing_status=200, retry_after=True, port=0, **models):
    """Each model is a function from the messages' texts to a reply. Gives the URL, and the list of requests."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if self.path != "/v1/models":
                return self.answer(404, {"error": {"message": "no such route"}})
            return self.answer(listing_status, {"object": "list", "data": [{"id": name} for name in models]})

        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            requests.append(body | {"headers": {name.lower(): value for name, value in self.headers.items()}})
            model = models[body["model"]]
            texts = [message["content"] for message in body["messages"]]
            try:
                answer = model.answer(body) if isinstance(model, Raw) else completion(model(texts))
            except Refusal as refusal:
                return self.answer(refusal.args[0], {"error": {"message": refusal.args[1]}})
            return self.answer(200, answer)

        def answer(self, status, content):
            body = json.dumps(content).encode()
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            if retry_after:
                self.send_header("retry-after-ms", "1")
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1", requests
        finally:
            server.shutdown()
            thread.join()
