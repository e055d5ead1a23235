"""How long `midwatch doctor` takes, from its start to its exit, when every server that it asks never answers.

Exit 1 if that is over 10 s.
"""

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
        "mcp_servers": {"mute": {"url": f"{url}/mcp"}, "child": {"command": "sleep", "args": ["30"]}},
        "auth": {"mode": "per-user", "login": {"url": url}},
        "telemetry": {"enabled": True, "otlp": {"endpoint": url}},
    }
    Path(folder, "config.yaml").write_text(json.dumps(config))
    began = time.monotonic()
    ended = subprocess.run([sys.executable, "-m", "midwatch", "doctor", "--json"], cwd=folder, capture_output=True)
    seconds = time.monotonic() - began
print(f"{seconds:.1f} s")
for code, words in (("CHECK_TIMEOUT", "No answer from"), ("CHECK_NO_TIME", "No time for")):
    print(f"{words}: {', '.join(it['name'] for it in json.loads(ended.stdout) if it['code'] == code) or 'none'}")
sys.exit(seconds > 10)
