"""A stand-in for the Hugging Face Hub, on loopback."""

import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class FakeHub(ThreadingHTTPServer):
    """Serves `models[name][revision]`, a folder, and logs each request's path."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.models, self.requests = {}, []
        self.refuse = lambda path: None  # may give a status and headers
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def find(self, name, revision):
        for known, folder in self.models.get(name, {}).items():
            commit = hashlib.sha1(str(folder).encode()).hexdigest()
            if revision in (known, commit):
                return folder, commit
        return None, None


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        if refusal := self.server.refuse(self.path):
            status, headers = refusal
            self.send_response(status)
            for header in {**headers, "Content-Length": "0"}.items():
                self.send_header(*header)
            return self.end_headers()
        path, body = self.path.partition("?")[0], None
        if match := re.fullmatch("/api/models/(.+?)(?:/revision/(.+))?", path):
            folder, commit = self.server.find(match[1], match[2] or "main")
            if folder:
                files = [p.relative_to(folder).as_posix() for p in folder.rglob("*.*")]
                listing = [{"rfilename": file} for file in files]
                body = json.dumps({"id": match[1], "sha": commit, "siblings": listing}).encode()
        elif match := re.fullmatch("/(.+?)/resolve/([^/]+)/(.+)", path):
            folder, commit = self.server.find(match[1], match[2])
            if folder and (folder / match[3]).is_file():
                body = (folder / match[3]).read_bytes()
        self.send_response(404 if body is None else 200)
        self.send_header("Content-Length", str(len(body or b"")))
        if body is not None:
            self.send_header("X-Repo-Commit", commit)
            self.send_header("ETag", f'"{hashlib.sha1(body).hexdigest()}"')
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body or b"")

    do_HEAD = do_GET

    def log_message(self, *_):
        pass
