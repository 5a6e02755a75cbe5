"""Serves a folder on loopback, prints the port, and ends when its standard input does.

serve_mirror.py FOLDER [CERTIFICATE]

The first name in a request's path says what goes wrong with the compiler's archive. Each request is added to
requests.log. A request for a whole URL, as a proxy gets, is served from the folder too.
"""

import ssl
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        _, fault, name = urlsplit(self.path).path.split("/", 2)
        file = Path(sys.argv[1]) / name
        start = int(self.headers.get("Range", "bytes=0-")[len("bytes=") : -1])
        with open("requests.log", "a") as log:
            print(self.path, start, file=log)
        if fault == "login":
            return self.answer(200, b"<!DOCTYPE html><title>Log in</title>")
        if not name.startswith("cuda_nvcc/"):
            fault = "none"
        if not file.is_file() or fault == "missing":
            return self.answer(404, b"")

        content = file.read_bytes()
        if fault == "drip":
            return self.drip(content[start:], 206 if start else 200)
        if fault.startswith("busy") and time.monotonic() < server.busy_until.setdefault(fault, time.monotonic() + 3):
            return self.answer(429, b"", pause="3" if fault == "busy" else "Fri, 01 Jan 2100 00:00:00 GMT")
        half = len(content) // 2
        if fault == "corrupt":
            content = content[::-1]
        if fault == "long":
            content += b"more"
        if fault == "cut-with-no-ranges" and start > 0:
            return self.answer(200, content)
        is_cut = fault == "always-cut" or (start == 0 and fault.startswith(("cut", "stall")))
        self.answer(206 if start else 200, content[start:], half - start if is_cut else None)
        if is_cut and fault == "stall":
            threading.Event().wait()

    def answer(self, status, body, sent=None, pause=None):
        self.send_response(status)
        if pause:
            self.send_header("Retry-After", pause)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[:sent])

    def drip(self, body, status):
        self.answer(status, body, sent=0)
        for byte in body:
            self.wfile.write(bytes([byte]))
            time.sleep(0.5)


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
server.busy_until = {}
if len(sys.argv) > 2:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(sys.argv[2])
    server.socket = context.wrap_socket(server.socket, server_side=True)
threading.Thread(target=server.serve_forever, daemon=True).start()
print(server.server_address[1], flush=True)
sys.stdin.read()
