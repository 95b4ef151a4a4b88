"""Loopback servers: one for plain files, and enough of the Hub for its real clients."""

import base64
import hashlib
import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit
from uuid import uuid4

WRITE_TOKEN, READ_TOKEN = "hf_write", "hf_read"


class Server(ThreadingHTTPServer):
    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, kwargs={"poll_interval": 0.05}, daemon=True).start()


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def reply(self, body=b"", status=200, headers=None, cut_at=None):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body[:cut_at])

    def reply_with_range(self, content, headers=None, cut_at=None):
        if not (asked := re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))):
            return self.reply(content, 200, headers, cut_at)
        start, last = int(asked[1]), min(int(asked[2] or len(content)), len(content) - 1)
        if start >= len(content):
            return self.reply(status=416)
        headers = {**(headers or {}), "Content-Range": f"bytes {start}-{last}/{len(content)}"}
        return self.reply(content[start : last + 1], 206, headers, cut_at)


class FileServer(Server):
    def __init__(self):
        self.files, self.ranges, self.cut_at, self.honours_ranges = {}, [], None, True
        super().__init__(_FileHandler)


class _FileHandler(Handler):
    def do_GET(self):
        server = self.server
        server.ranges.append(self.headers.get("Range"))
        if (content := server.files.get(self.path[1:])) is None:
            self.reply(status=404)
        else:
            (self.reply_with_range if server.honours_ranges else self.reply)(content, cut_at=server.cut_at)


@dataclass
class Repo:
    private: bool
    commits: dict = field(default_factory=dict)
    pull_requests: list = field(default_factory=list)
    """The files of each, or None once it is closed."""
    commit_sizes: list = field(default_factory=list)

    def commit(self, files):
        self.head = uuid4().hex + "0" * 8
        self.commits[self.head] = self.files = files


class Hub(Server):
    def __init__(self):
        self.repos, self.blobs, self.fetched = {}, {}, []
        self.refuses = lambda path: False
        super().__init__(_HubHandler)


def _upload_plan(name, present):
    """By the `oid` of what is there already, the client sees that a file is unchanged."""
    is_large = name.endswith((".tar", ".safetensors"))
    plan = {"path": name, "uploadMode": "lfs" if is_large else "regular", "shouldIgnore": False}
    if present is None:
        return plan
    oid = hashlib.sha256(present) if is_large else hashlib.sha1(b"blob %d\0%b" % (len(present), present))
    return plan | {"oid": oid.hexdigest()}


class _HubHandler(Handler):
    def route(self):
        url = urlsplit(self.path)
        path, hub = unquote(url.path), self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        if hub.refuses(path):
            return self.reply({"error": "Refused by the test", "errors": [{"message": "Refused by the test"}]}, 400)
        if path.startswith("/blobs/"):
            hub.blobs[path.removeprefix("/blobs/")] = body
            return self.reply()
        if path == "/api/validate-yaml":
            return self.reply({})
        if token not in (WRITE_TOKEN, READ_TOKEN):
            return self.reply({"error": "Invalid credentials"}, 401)
        if path == "/api/whoami-v2":
            return self.reply({"name": "owner", "auth": {}})
        if token != WRITE_TOKEN and re.search(r"/(create|write|settings)$|/commit/", path):
            return self.reply({"error": "This token cannot write"}, 403)
        if path == "/api/repos/create":
            return self.create(json.loads(body))
        if path.endswith("/info/lfs/objects/batch"):
            uploads = [
                {**blob, "actions": {"upload": {"href": f"{hub.url}/blobs/{blob['oid']}"}}}
                for blob in json.loads(body)["objects"]
            ]
            return self.reply({"transfer": "basic", "objects": uploads})
        match = re.fullmatch(r"(?:/api)?(?:/(model|dataset)s)?/([^/]+/[^/]+)(?:/([\w-]+)(?:/([^/]+)/?(.*))?)?", path)
        if not match or not (repo := hub.repos.get((match[1] or "model", match[2]))):
            return self.reply({"error": "Repository not found"}, 404, {"X-Error-Code": "RepoNotFound"})
        _, repo_id, action, revision, name = match.groups()
        if action == "discussions":
            return self.settle(repo, int(revision), name)
        if action == "commit":
            return self.commit(repo, repo_id, body, "create_pr" in url.query, name.removeprefix("pr/"))
        if action in ("auth-check", "settings", "preupload"):
            return self.write(repo, action, body)
        revision = repo.head if revision in (None, "main", "refs") else revision
        if revision not in repo.commits:
            return self.reply({"error": "Revision not found"}, 404, {"X-Error-Code": "RevisionNotFound"})
        return self.read(repo, repo_id, action, revision, name, parse_qs(url.query), body)

    do_GET = do_HEAD = do_POST = do_PUT = route

    def create(self, request):
        key = (request.get("type") or "model", f"{request['organization']}/{request['name']}")
        existed = key in self.server.repos
        if not existed:
            self.server.repos[key] = Repo(private=request.get("visibility") == "private")
            self.server.repos[key].commit({".gitattributes": b""})
        self.reply({"url": f"{self.server.url}/{'datasets/' * (key[0] == 'dataset')}{key[1]}"}, 409 if existed else 200)

    def write(self, repo, action, body):
        if action == "preupload":
            names = [file["path"] for file in json.loads(body)["files"]]
            return self.reply({"files": [_upload_plan(name, repo.files.get(name)) for name in names]})
        if action == "settings":
            repo.private = json.loads(body)["visibility"] == "private"
        return self.reply({})

    def commit(self, repo, repo_id, body, opens_request, number):
        if opens_request:
            repo.pull_requests.append(dict(repo.files))
            number = len(repo.pull_requests)
        files = repo.pull_requests[int(number) - 1] if number else dict(repo.files)
        repo.commit_sizes.append(len(body.splitlines()) - 1)
        for kind, change in ((line["key"], line["value"]) for line in map(json.loads, body.splitlines())):
            if kind == "file":
                files[change["path"]] = base64.b64decode(change["content"])
            elif kind == "lfsFile":
                files[change["path"]] = self.server.blobs[change["oid"]]
            elif kind == "deletedFile":
                del files[change["path"]]
        if not number:
            repo.commit(files)
        url = f"{self.server.url}/{repo_id}"
        request = {"pullRequestUrl": f"{url}/discussions/{number}"} if opens_request else {}
        return self.reply({"commitOid": repo.head, "commitUrl": f"{url}/commit/{repo.head}", **request})

    def settle(self, repo, number, action):
        if action == "merge":
            repo.commit(repo.pull_requests[number - 1])
        repo.pull_requests[number - 1] = None
        event = {"id": "1", "type": "status-change", "createdAt": "2026-01-01T00:00:00.000Z"}
        return self.reply({"newStatus": {**event, "data": {"status": "closed"}}})

    def read(self, repo, repo_id, action, revision, name, query, body):
        files = repo.commits[revision]
        folders = {path[: slash.start()] for path in files for slash in re.finditer("/", path)}
        entries = {path: {"type": "directory", "path": path, "oid": revision} for path in folders}
        for path, content in files.items():
            entries[path] = {
                "type": "file",
                "path": path,
                "size": len(content),
                "oid": hashlib.sha1(content).hexdigest(),
            }
        if action in (None, "revision"):
            siblings = [{"rfilename": path} for path in files]
            return self.reply({"id": repo_id, "sha": revision, "private": repo.private, "siblings": siblings})
        if action == "paths-info":
            return self.reply([entries[path] for path in parse_qs(body.decode())["paths"] if path in entries])
        if action == "tree" and (not name or name in folders):
            recursive, prefix = query.get("recursive", [""])[0].lower() == "true", f"{name}/" if name else ""
            below = [path for path in sorted(entries) if path.startswith(prefix)]
            return self.reply([entries[path] for path in below if recursive or "/" not in path[len(prefix) :]])
        if action == "resolve" and name in files:
            self.server.fetched.append(name)
            return self.reply_with_range(files[name], {"X-Repo-Commit": revision, "ETag": f'"{entries[name]["oid"]}"'})
        return self.reply(
            {"error": "Entry not found"}, 404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": revision}
        )
