"""Who takes part. Each peer gets an environment of its own, and is driven by `drivers/drive_NAME.py`."""

import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).parent


@dataclass(frozen=True)
class Contender:
    name: str
    title: str
    requirements: tuple[str, ...] = ()
    billed: bool = True
    """False for one that speaks OpenAI's API, for which the model server has no cache."""

    def python(self) -> Path:
        if not self.requirements:
            return Path(sys.executable)
        folder = HERE / ".peers" / self.requirements[0]
        if not (stamp := folder / "installed").exists():
            subprocess.run([sys.executable, "-m", "venv", folder], check=True)
            subprocess.run([folder / "bin" / "pip", "install", "--quiet", *self.requirements], check=True)
            stamp.touch()
        return folder / "bin" / "python"


MIDWATCH = Contender("midwatch", "midwatch")
MITHAI = Contender("mithai", "mithai 0.12", ("mithai==0.12.0",))
PEERS = [
    MITHAI,
    Contender("agno", "Agno 3.3", ("agno==3.3.7", "anthropic", "sqlalchemy", "aiosqlite", "greenlet")),
    Contender("openai_agents", "OpenAI Agents 0.30", ("openai-agents==0.30.0",), billed=False),
    Contender(
        "langgraph",
        "LangGraph 1.3",
        ("langgraph==1.3.6", "langchain==1.7.1", "langchain-anthropic", "langgraph-checkpoint-sqlite"),
    ),
    Contender("pydantic_ai", "pydantic-ai 2.85", ("pydantic-ai-slim[anthropic]==2.85.0",)),
]
