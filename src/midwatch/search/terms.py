"""Text as the terms that BM25 counts."""

import re
from itertools import pairwise

from tantivy import Filter, TextAnalyzerBuilder, Tokenizer

from midwatch.wording import fold

_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_INNER_CAPITAL = re.compile(r"[A-Z](?<=[A-Za-z0-9].)")
_HUMPED = re.compile(r"\b[A-Za-z][a-z0-9]+(?:[A-Z][a-z0-9]*)+\b")
_UNSPACED = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]{2,}")
_AFFIX = re.compile(r"\b(?:[وبكف]?(?:ال)+|لل)(?=\w{3})|(?<=\w{3})(?:ها|ان|ات|ون|ين|يه|ه|ي)\b")  # noqa: RUF001
"""Arabic's article and endings. Snowball's stemmer needs the letter forms that `fold` merges."""
_FILLERS = """
a about after again all also am an and any are as at be because been before being but by can could d did do does
doing for from had has have having he her here him his how i if in into is it its just let like ll m me might must
my need of on or our please re s she should so some such t than that the their them then there these they this those
to us ve very want was we were what when where which while who whom why will with would you your
في من إلى على عن مع هل ما ماذا لماذا كيف هذا هذه ذلك التي الذي أن أنا أو و ثم لي لو أريد فضلك
"""


def _builder() -> TextAnalyzerBuilder:
    return TextAnalyzerBuilder(Tokenizer.simple()).filter(Filter.remove_long(80))


def _stemming(builder: TextAnalyzerBuilder) -> TextAnalyzerBuilder:
    return builder.filter(Filter.ascii_fold()).filter(Filter.stemmer("english"))


_every = _stemming(_builder()).build()
_telling = _stemming(_builder().filter(Filter.custom_stopword(_AFFIX.sub("", fold(_FILLERS)).split()))).build()


UNSTEMMED = _builder().filter(Filter.lowercase()).filter(Filter.ascii_fold()).build()
"""For what `analysable` gives."""


def spaced(text: str) -> str:
    """With identifiers as words: `getPod_logs` is "get Pod logs"."""
    return _HUMP.sub(" ", text).replace("_", " ")


def words(text: str) -> list[str]:
    """The stems of the words that tell something. "GitHub" is found by "github" as well as by "hub"."""
    if _INNER_CAPITAL.search(text):  # few have one, and this is quicker than either search below
        text = " ".join([spaced(text), *_HUMPED.findall(text)])
    return _telling.analyze(analysable(text.replace("_", " ")))


def phrase(text: str) -> list[str]:
    """The stems of all its words, in order."""
    return _every.analyze(analysable(text))


def pairs(text: str) -> list[str]:
    """Its neighbouring words, but for such as "can you", which make no two texts alike."""
    telling = set(words(text))
    return ["+".join(pair) for pair in pairwise(phrase(text)) if not telling.isdisjoint(pair)]


def analysable(text: str) -> str:
    """Folded. Scripts that are written without spaces are cut into overlapping pairs of characters."""
    if text.isascii():  # the rest is slow
        return text.lower()
    folded = _AFFIX.sub("", fold(text.encode(errors="replace").decode()))
    return _UNSPACED.sub(lambda run: f" {' '.join(map(''.join, pairwise(run[0])))} ", folded)
