"""A Hub on loopback, with just what the real `huggingface_hub` client needs to push and pull."""

import base64
import hashlib
import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit


def _sha(data):
    return hashlib.sha1(data).hexdigest()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, body, status=200, **headers):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(data), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(data)

    def revision(self, repo):
        return _sha(b"".join(name.encode() + data for name, data in sorted(self.server.repos[repo].items())))

    def listing(self, repo, paths):
        files = self.server.repos[repo]
        return [{"type": "file", "path": p, "size": len(files[p]), "oid": _sha(files[p])} for p in paths if p in files]

    def do_POST(self):
        path, body = urlsplit(self.path).path, self.rfile.read(int(self.headers["Content-Length"]))
        if path == "/api/validate-yaml":
            return self.reply({"errors": [], "warnings": []})
        if path == "/api/repos/create":
            request = json.loads(body)
            repo = f"{request['organization']}/{request['name']}"
            self.server.repos.setdefault(repo, {})
            self.server.created.setdefault(repo, request)
            return self.reply({"url": f"{self.server.url}/{'spaces/' * (request.get('type') == 'space')}{repo}"})
        repo, action = re.fullmatch(r"/api/\w+/(.+)/(preupload|commit|paths-info)/\w+", path).groups()
        if action == "paths-info":
            return self.reply(self.listing(repo, parse_qs(body.decode())["paths"]))
        if action == "preupload":
            files = json.loads(body)["files"]
            return self.reply({"files": [{**file, "uploadMode": "regular", "shouldIgnore": False} for file in files]})
        for line in map(json.loads, body.splitlines()):
            if line["key"] == "file":
                self.server.repos[repo][line["value"]["path"]] = base64.b64decode(line["value"]["content"])
        revision = self.revision(repo)
        return self.reply({"commitUrl": f"{self.server.url}/{repo}/commit/{revision}", "commitOid": revision})

    def do_GET(self):
        pattern = r"(?:/api/models|/api/datasets|/datasets)?/([^/]+/[^/]+)(?:/(resolve|tree|revision)/[^/]+/?(.*))?"
        route = re.fullmatch(pattern, unquote(urlsplit(self.path).path))
        if not route or route[1] not in self.server.repos:
            return self.reply({}, 404, X_Error_Code="RepoNotFound")
        repo, action, name = route.groups()
        files, revision = self.server.repos[repo], self.revision(repo)
        if action in (None, "revision"):
            return self.reply({"id": repo, "sha": revision, "siblings": [{"rfilename": name} for name in files]})
        if action == "tree" and not name:
            return self.reply(self.listing(repo, files))
        if name not in files:
            return self.reply({}, 404, X_Error_Code="EntryNotFound", X_Repo_Commit=revision)
        return self.reply(files[name], ETag=f'"{_sha(files[name])}"', X_Repo_Commit=revision)

    do_HEAD = do_GET


@contextmanager
def running_hub():
    """The server. `repos` maps each repository to its files, and `created` to the request that made it."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.repos, server.created, server.url = {}, {}, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()
