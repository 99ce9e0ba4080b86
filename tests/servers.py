import json
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread


@contextmanager
def serving(respond):
    """A server on this machine. `respond(request)` gives (status, headers, body)."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, headers, body = respond(self)
            self.send_response(status)
            for name, value in ({"Content-Length": len(body)} | headers).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body)

        do_POST = do_GET

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def chat_server(script, seen):
    """Speaks as OpenAI does. `script(request)` gives a text, tool calls, a status, (status, text) or a choice."""

    def respond(handler):
        request = json.loads(handler.rfile.read(int(handler.headers["Content-Length"])))
        seen.append(request)
        reply, headers = script(request), {"Content-Type": "application/json", "retry-after-ms": 1}
        if isinstance(reply, int):  # some servers quote the key
            reply = reply, handler.headers["Authorization"]
        if isinstance(reply, tuple):
            return reply[0], headers, json.dumps({"error": {"message": reply[1], "code": reply[0]}}).encode()
        if isinstance(reply, str):
            reply = {"message": {"content": reply}, "finish_reason": "stop"}
        if isinstance(reply, list):
            functions = [{"name": name, "arguments": json.dumps({"start": a, "stop": b})} for name, a, b in reply]
            turn = len(request["messages"])
            calls = [{"id": f"c{turn}_{i}", "type": "function", "function": f} for i, f in enumerate(functions)]
            reply = {"message": {"content": None, "tool_calls": calls}, "finish_reason": "tool_calls"}
        choice = reply | {"index": 0, "message": reply["message"] | {"role": "assistant"}}
        usage = {"prompt_tokens": 100, "completion_tokens": 7, "total_tokens": 107}
        body = {"id": "1", "object": "chat.completion", "created": 0, "model": "m", "choices": [choice], "usage": usage}
        return 200, headers, json.dumps(body).encode()

    with serving(respond) as url:
        yield url
