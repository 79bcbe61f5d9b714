"""Calls a function of checks.mjs in node, or in Chromium on a server of its own."""

import functools
import http.server
import json
import queue
import subprocess
import tempfile
import threading
from pathlib import Path

from test.commands import output_of
from test.packaging.support import in_environment

ISOLATED = {
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Embedder-Policy": "require-corp",
}
STRICT = "default-src 'self' data:; script-src 'self' 'wasm-unsafe-eval'"
PAGES = {
    "plain page": {"Content-Security-Policy": STRICT},
    "isolated page": ISOLATED | {"Content-Security-Policy": STRICT},
    "page that forbids workers": ISOLATED | {"Content-Security-Policy": "worker-src 'none'"},
}
NODES = {"node 20": "node nodejs=20", "node 26": "emscripten emscripten=4.0.9"}
SECONDS = 600


@functools.cache
def node(name):
    environment = NODES[name]
    folder = environment.split()[0]
    return in_environment(f'conda_environment {environment}; echo "$cache/{folder}/bin/node"')


def in_node(name, site, function, argument):
    script = f"""import * as checks from "./checks.mjs";
        console.log(JSON.stringify(await checks.{function}({json.dumps(argument)}) ?? null));"""
    with tempfile.NamedTemporaryFile("w", suffix=".mjs", dir=site) as file:
        file.write(script)
        file.flush()
        # It must also end by itself, though its workers are there.
        return json.loads(output_of(node(name), file.name, cwd=site, timeout=SECONDS))


def in_chromium(headers, site, function, argument, requested=None):
    results = queue.Queue()
    made_up = {
        "/": ("text/html", '<!doctype html><body><script type="module" src="/call.mjs"></script>'),
        "/call.mjs": (
            "text/javascript",
            f"""import("./checks.mjs").then((checks) => checks.{function}({json.dumps(argument)}))
                .then((value) => ({{ value }}), (error) => ({{ error: `${{error.stack}}` }}))
                .then(JSON.stringify).then((body) => fetch("/", {{ method: "POST", body }}));""",
        ),
    }

    class Handler(http.server.SimpleHTTPRequestHandler):
        def end_headers(self):
            for name, value in headers.items():
                self.send_header(name, value)
            super().end_headers()

        def do_GET(self):
            if requested is not None:
                requested.append(Path(self.path).name)
            if self.path not in made_up:
                return super().do_GET()
            self.send_response(200)
            self.send_header("Content-Type", made_up[self.path][0])
            self.end_headers()
            return self.wfile.write(made_up[self.path][1].encode())

        def do_POST(self):
            results.put(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

        def log_message(self, *_):
            pass

    server = http.server.ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(Handler, directory=site)
    )
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with server, tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        browser = subprocess.Popen(
            [
                *("chromium", "--headless", "--no-sandbox", "--disable-gpu", "--no-first-run"),
                *("--disable-background-networking", "--no-proxy-server"),
                "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
                *("--enable-logging=stderr", f"--user-data-dir={profile}"),
                f"http://127.0.0.1:{server.server_port}/",
            ]
        )
        try:
            result = results.get(timeout=SECONDS)
        finally:
            browser.terminate()
            browser.wait()
            server.shutdown()
    assert "error" not in result, result["error"]
    return result.get("value")


def call(engine, site, function, argument=None):
    if engine in NODES:
        return in_node(engine, site, function, argument)
    return in_chromium(PAGES[engine], site, function, argument)
