"""The one way in which text is made comparable, for search and for choosing by label; and what it reads as."""

import re
import unicodedata

UNSTORABLE = re.compile("[\0\ud800-\udfff]")
"""What one database or the other refuses in text."""

_ARABIC = str.maketrans("أإآٱىة", "اااايه", "ـٰ" + "".join(map(chr, range(0x64B, 0x660))))
_CORRECTION = (
    r"^\W*(no|nope|wrong|incorrect|actually|stop|don'?t)\b[,.!:; ]"
    r"|\b(that'?s|that is|this is|it'?s|you'?re|you are) (wrong|incorrect|not (right|correct|it|what))"
    r"|\b(i (said|told you|meant|asked for)|you (should have|forgot|missed)|next time|from now on|instead)\b"
)


def fold(text: str) -> str:
    """Without differences of case, width, spacing, or Arabic vowel marks and letter forms."""
    return re.sub(r"\s+", " ", unicodedata.normalize("NFKC", text).casefold().translate(_ARABIC)).strip()


def is_correction(text: str) -> bool:
    """Whether an answer to the agent, in English, reads like one. It only decides that reflection takes a look."""
    return bool(re.search(_CORRECTION, text[:2000].replace("\u2019", "'"), re.IGNORECASE))
