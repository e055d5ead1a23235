"""What of memory enters a prompt: the persona, MEMORY.md, the asker's profile, and pointers to playbooks."""

from dataclasses import dataclass
from functools import lru_cache

from midwatch.memory.backends.base import Glance
from midwatch.memory.files import MAIN, PERSONA, PLAYBOOKS, Memory, as_text
from midwatch.memory.profiles import PROFILE
from midwatch.records import Conversation, Principal
from midwatch.secrets import Redactor

MOST_CHARS = 32_000
"""Of a MEMORY.md that is shown whole."""
MOST_PASSAGE_CHARS = 4000
MOST_PLAYBOOKS = 3
OUTGROWN = "[Too long to show. Its passages that match a message come with it; memory__memory_search finds more.]"


@dataclass(frozen=True)
class Standing:
    persona: str = ""
    memory: str = ""
    retrieves: bool = False
    """Whether `relevant` has anything to search."""


def standing(memory: Memory, asker: Principal, conversation: Conversation) -> Standing:
    """Blocks, for one request to the backend and one for a profile. While nothing changes it is the same object."""
    profile = memory.profile(asker.identity).read() if conversation.is_private_to(asker) else None
    own = f"## {PROFILE}, of {asker}\n{profile.strip()}" if profile and profile.strip() else ""
    redactor = memory.config.redactor
    return _standing(redactor, redactor.edition, memory.backend.glance((MAIN, PERSONA), PLAYBOOKS), own)


@lru_cache(maxsize=16)
def _standing(redactor: Redactor, edition: object, glance: Glance, profile: str) -> Standing:
    main, persona = (redactor.text(as_text(data) or "").strip() for data in glance.files)
    parts = [main if len(main) <= MOST_CHARS else OUTGROWN, redactor.text(profile)]
    return Standing(persona, "\n\n".join(filter(None, parts)), len(main) > MOST_CHARS or glance.has_folder)


def relevant(memory: Memory, text: str) -> list[str]:
    """Lines for one message. Blocks, and loads no index unless there is a playbook or MEMORY.md is outgrown."""
    lines, room, main = [], MOST_PASSAGE_CHARS, memory.config.redactor.text(memory.read(MAIN) or "")
    if text.strip() and len(main.strip()) > MOST_CHARS:
        for passage in memory.notes.library().passages({MAIN: main}, text, 20):
            if (room := room - len(passage.text)) >= 0:
                lines.append(f"{MAIN} says: {passage.text}")
    if text.strip() and (paths := memory.list_files(PLAYBOOKS, glob="*.md")):
        # A link may lead to a file that nobody approved.
        books = {path: memory.read(path) or "" for path in paths if memory.is_standing(path)}
        found = dict.fromkeys(passage.kind for passage in memory.notes.library().passages(books, text, 20))
        for path in list(found)[:MOST_PLAYBOOKS]:
            title = memory.config.redactor.text(books[path]).strip().partition("\n")[0].strip("# ")[:200]
            lines.append(f"A playbook may apply: {path} ({title})")
    return lines
