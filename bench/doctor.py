"""How long `midwatch doctor` takes when every server that it asks takes the connection and never answers."""

import json
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

with socket.create_server(("127.0.0.1", 0)) as silent, tempfile.TemporaryDirectory() as folder:
    url = f"http://127.0.0.1:{silent.getsockname()[1]}"
    config = {
        "llm": {"provider": "anthropic", "anthropic": {"base_url": url, "api_key": "none"}},
        "adapter": {"telegram": {"bot_token": "1:none", "api_url": url, "allowed_chat_ids": [1]}},
        "mcp_servers": {"mute": {"url": f"{url}/mcp"}},
        "auth": {"mode": "per-user", "login": {"url": url}},
        "telemetry": {"enabled": True, "otlp": {"endpoint": url}},
    }
    Path(folder, "config.yaml").write_text(json.dumps(config))
    began = time.monotonic()
    ended = subprocess.run([sys.executable, "-m", "midwatch", "doctor", "--json"], cwd=folder, capture_output=True)
    late = [check["name"] for check in json.loads(ended.stdout) if check["code"] == "CHECK_TIMEOUT"]
    print(f"{time.monotonic() - began:.1f} s. No answer from: {', '.join(late)}")
