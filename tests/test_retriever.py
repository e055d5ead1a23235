"""The retriever alone. The embedding model is the real one."""

import pytest
from support import catalogue

from midwatch.search import Document, Field, Retriever


def note(id, text, **more):
    return Document(id, (Field(text),), **more)


def ids(retriever, text, **options):
    return [hit.id for hit in retriever.search(text, **options)]


@pytest.fixture(scope="module")
def encoder():
    return catalogue.encoder()


@pytest.fixture
def embeddings(encoder, tmp_path):
    """Opens the cache as a new process would. `made` lists what the model was run on."""
    from midwatch.search.embeddings import Embeddings

    class Counting:
        size, identity = encoder.size, encoder.identity

        def encode(self, text):
            open.made.append(text)
            return encoder.encode(text)

    def open():
        return Embeddings(Counting(), tmp_path / "vectors")

    open.made = []
    return open


@pytest.fixture(params=["words", "meaning"])
def retriever(request):
    return Retriever(request.getfixturevalue("embeddings")() if request.param == "meaning" else None)


@pytest.mark.parametrize(
    ("written", "asked"),
    [
        ("getPodLogs", "pod"),
        ("listHTTPRoutes", "http"),
        ("list_open_issues", "issue"),
        ("GitHub", "github"),
        ("restarting", "RESTARTS"),
        ("café", "cafe"),
        ("\uff30\uff4f\uff44", "pod"),
        ("Straße", "STRASSE"),
        ("إلغاء", "الغاء"),
        ("مُـــسْتَشْفَى", "مستشفي"),
        ("الخدمة", "خدمه"),
        ("بالإلغاء", "إلغاء"),
        ("الخدمات", "خدمة"),
        ("重启支付服务", "支付"),
    ],
)
def test_spellings_of_one_word_find_each_other(written, asked):
    retriever = Retriever()
    retriever.add([note("it", written), note("other", "something else")])
    assert ids(retriever, asked) == ["it"]


@pytest.mark.parametrize("text", ["", "  ", "the of and", 'a:b AND (* "', "\ud800\0", "zz " * 100_000])
def test_a_query_is_only_text(retriever, text):
    assert ids(retriever, text) == []
    retriever.add([note("it", "renew the certificate of the gateway"), note("blank", "")])
    assert "it" not in ids(retriever, text)


def test_a_document_is_found_at_once_and_until_it_is_replaced_or_removed(retriever):
    retriever.add([note("a", "kafka lag"), note("b", "expired certificate")])
    assert ids(retriever, "kafka") == ["a"]
    retriever.add([note("a", "disk pressure", phrases=(("sundial", 1),), examples=("banjo tuning",))])
    assert [ids(retriever, text)[:1] for text in ("kafka", "disk", "sundial", "banjo")] == [[], ["a"], ["a"], ["a"]]
    retriever.remove(["a", "never there"])
    assert [text for text in ("disk", "sundial", "banjo") if "a" in ids(retriever, text)] == []
    assert ids(retriever, "certificate") == ["b"]


def test_nothing_is_found_outside_the_scopes(retriever):
    same = {"phrases": (("outage", 1),), "examples": ("payments outage",)}
    retriever.add(note(f"kim{n}", "payments outage", scope="kim", **same) for n in range(250))
    retriever.add([note("sam", "an outage of many other things, long ago", scope="sam"), note("all", "outage")])
    assert sorted(ids(retriever, "payments outage", scopes=["sam", ""])) == ["all", "sam"]
    assert ids(retriever, "payments outage", scopes=[]) == ids(retriever, "outage", scopes=["lee"]) == []
    assert len(ids(retriever, "outage", limit=1000)) == 252


def test_rare_words_heavy_fields_and_whole_phrases_count_most():
    retriever = Retriever()
    retriever.add(note(f"common{n}", "list things") for n in range(5))
    retriever.add(
        [
            Document("light", (Field("queue"), Field("depth", words=3))),
            Document("weighty", (Field("queue", words=3), Field("depth"))),
            note("phrased", "other", phrases=(("roll back", 0.5),)),
        ]
    )
    assert ids(retriever, "list queue")[:3] == ["weighty", "light", "common0"]
    worth = [
        [hit.phrases for hit in retriever.search(text)] for text in ("Roll back!", "roll back web", "back roll")
    ]
    assert worth == [[1.5], [0.5], []]


def test_one_example_counts_among_thousands_of_documents_without_any():
    retriever = Retriever()
    retriever.add(note(f"n{n}", f"describe frontend widget{n}") for n in range(2000))
    retriever.add([note("restart", "restart a service", examples=("bounce the frontend",))])
    assert ids(retriever, "bounce the frontend")[0] == "restart"


def test_a_document_that_was_never_used_is_not_buried_by_those_that_were(retriever):
    topics = ["pods", "nodes", "queues", "invoices", "users", "disks", "logs", "routes", "builds", "alerts"]
    for topic in topics:
        asked = tuple(f"show me the current list of {topic} in production, {n}" for n in range(10))
        retriever.add([note(topic, f"get {topic}", examples=asked)])
    retriever.add([note("new", "get certificates")])
    assert ids(retriever, "show me the current list of certificates in production")[0] == "new"


def test_meaning_finds_what_shares_no_word_even_among_many(embeddings):
    retriever = Retriever(embeddings=embeddings())
    retriever.add(note(f"n{n}", f"invoice batch {n % 20}") for n in range(1500))
    retriever.add([note("weather", "weather forecast"), note("arabic", "حجز موعد مع الطبيب")])
    (hit,) = retriever.search("will it rain tomorrow")
    assert (hit.id, hit.words, hit.score) == ("weather", 0, hit.meaning)
    assert ids(retriever, "كم سعر الذهب") == []  # the model knows no Arabic, and would find any two texts alike


def test_examples_teach_a_meaning(embeddings):
    retriever = Retriever(embeddings=embeddings())
    retriever.add([note("zork", "zork the quux"), note("mail", "send a letter")])
    assert "zork" not in ids(retriever, "purchase an automobile")
    retriever.add([note("zork", "zork the quux", examples=("buy a car", "find me a used truck"))])
    assert ids(retriever, "purchase an automobile")[0] == "zork"


def test_a_restart_embeds_only_what_is_new_or_was_damaged(embeddings, tmp_path):
    def start(*texts):
        embeddings.made.clear()
        Retriever(embeddings=embeddings()).add(note(text, text) for text in texts)
        return embeddings.made

    assert start("one", "two", "three") == ["one", "two", "three"]
    assert start("one", "two", "three", "four") == ["four"]
    (file,) = (file for file in (tmp_path / "vectors").iterdir() if not file.suffix)
    whole = file.read_bytes()
    file.write_bytes(whole[:40] + bytes(20) + whole[60:-5])
    assert start("one", "two", "three", "four") == ["one", "four"]
    assert start("one", "two", "three", "four") == []
    embeddings().keep_only(["two"])
    assert start("one", "two") == ["one"]
