import base64
import json
import logging
from urllib.parse import quote

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support.project import SKILL_HEAD, told

from midwatch.secrets import MARK, Redactor, find_secrets, redacting_logs
from midwatch.testing import ScriptedModel, call

KNOWN = ["plum-Orchard-771", "771-harbour-Lights", "a pass phrase of seven short words", 'q"uo\\te&/é9', "40417733"]
REDACTOR = Redactor(KNOWN)
RANDOM = "Zq8Xw3Lm9Rt2Vb7Nc4Kd6Hf1Js5Gp0YaUeTo"
KEY_LINES = [base64.b64encode(bytes(range(at, at + 48))).decode() for at in range(0, 150, 50)] + ["c2hvcnQ="]


def pem(kind="RSA ", headers=()):
    return "\n".join(
        [f"-----BEGIN {kind}PRIVATE KEY-----", *headers, *KEY_LINES, f"-----END {kind}PRIVATE KEY-----"]
    )


ENCRYPTED = pem(headers=["Proc-Type: 4,ENCRYPTED", "DEK-Info: AES-128-CBC,0F1E2D3C", ""])
CREDENTIALS = [
    *((f"{prefix}{RANDOM}", RANDOM) for prefix in ("sk-ant-api03-", "sk-", "ghp_", "xoxb-1234-", "AIza", "glpat-")),
    ("AKIA" + "IOSFODNN7EXAMPLE", "IOSFODNN7EXAMPLE"),
    (f"https://api.telegram.org/bot123456789:AA{RANDOM}/getMe", RANDOM),
    (f"eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.{RANDOM}", RANDOM),
    (f"https://hooks.slack.com/services/T01/B02/{RANDOM}", RANDOM),
    ("Authorization: Basic c2FtOmh1bnRlcjI=", "c2FtOmh1bnRlcjI"),
    (f"-H Bearer {RANDOM}", RANDOM),
    ("postgres://app:tr0ub4dor@db:5432/shop", "tr0ub4dor"),
    (f"https://files.example/a?v=2&sig={RANDOM}&x=1", RANDOM),
    ("DB_PASSWORD=swordfish", "swordfish"),
    ("aws_secret_access_key = wJalrXUtnFEMI/K7MDENG", "K7MDENG"),
    ("password: abc1def", "abc1def"),
    (f"token: {RANDOM}", RANDOM),
    ('{"password": "correct horse battery staple and more"}', "more"),
    ("- name: DB_PASSWORD\n  value: swordfish", "swordfish"),
    ('{"name": "API_TOKEN",\n "value": "swordfish"}', "swordfish"),
    (f"password=abcdef:Bearer {RANDOM}", RANDOM),
    ("plum-Orchard-771-harbour-Lights", "harbour"),
    ("password=a pass phrase of seven short words", "short"),
]
ORDINARY = [
    "NAME   READY   STATUS    RESTARTS   AGE\ncheckout-7d9f8b6c5d-x2x4z   1/1     Running   0   5d",
    "login failed, password: incorrect",
    f'{{"next_page_token": "{RANDOM}", "max_tokens": 100000}}',
    f"https://api.example/items?page_token={RANDOM}",
    "commit 9fceb02d0ae598e95dc970b74767f19372d61af8 (HEAD -> main)",
    "secretName: tls\nsecretName: shop-tls-2026\nautomountServiceAccountToken: false",
    "DB_PASSWORD:  <set to the key 'password' in secret 'db'>  Optional: false",
    "- name: DB_PASSWORD\n  valueFrom:\n    secretKeyRef:",
    "PASSWORD=${DB_PASSWORD} PWD=/srv/shop npm_package_devDependencies_typescript=5",
    "disk-test-volume-attachment-0001 ssh://git@example.com:22/shop.git",
    "the file must start with -----BEGIN PRIVATE KEY----- as of 9fceb02d0ae598e95dc970b74767f19372d61af8",
    f"-----BEGIN CERTIFICATE-----\n{KEY_LINES[0]}\n-----END CERTIFICATE-----",
    "größe 日本語 🙂",
]


def streamed(chunks):
    stream = REDACTOR.stream()
    return (b"".join(map(stream.feed, chunks)) + stream.close()).decode()


@pytest.mark.parametrize(("text", "secret"), CREDENTIALS)
def test_a_credential_is_hidden_in_text_in_json_and_at_every_split(text, secret):
    for written in (f"one two three four five\n{text}\nsix seven", json.dumps({"stdout": f"a\n{text}\nb"})):
        clean, data = REDACTOR.text(written), written.encode()
        assert secret not in clean
        assert {streamed([data[:at], data[at:]]) for at in range(len(data))} == {clean}
    assert MARK in json.loads(clean)["stdout"]


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_output_is_left_alone(text):
    assert REDACTOR.text(text) == text


@pytest.mark.parametrize(
    "key",
    [
        pem(),
        pem(""),
        pem("OPENSSH ").replace("\n", "\r\n    "),
        ENCRYPTED,
        json.dumps(ENCRYPTED),
        json.dumps(json.dumps(pem())),
        pem().partition("-----END")[0],
    ],
)
def test_no_line_of_a_private_key_is_left(key):
    clean = streamed(bytes([byte]) for byte in key.encode())
    assert clean == REDACTOR.text(key)
    assert not [line for line in KEY_LINES if line[:12] in clean]


def test_a_private_key_is_hidden_behind_log_prefixes():
    clean = REDACTOR.text("\n".join(f"12:00:01 app | {line}" for line in pem().splitlines()))
    assert clean.count(f"12:00:01 app | {MARK}") == 3


PIECES = [
    *KNOWN,
    *ORDINARY,
    *(text for text, _ in CREDENTIALS),
    pem(),
    ENCRYPTED,
    " ",
    "\n",
    '"',
    "\\",
    "password=",
]
TEXTS = st.lists(st.sampled_from(PIECES) | st.text(" \nsk-=:é日", max_size=5), max_size=10).map("".join)
examples = settings(
    max_examples=300, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck)
)


@examples
@given(TEXTS, st.integers(1, 60))
def test_streaming_equals_redacting_the_whole(text, size):
    data = text.encode()
    clean = streamed(data[at : at + size] for at in range(0, len(data), size))
    assert clean == REDACTOR.text(text)
    assert not [value for value in KNOWN if value in clean]


@examples
@given(st.dictionaries(st.sampled_from(["password", "api_key", "a"]), TEXTS | st.just(40417733)), st.booleans())
def test_json_stays_json(value, only_ascii):
    clean = json.loads(REDACTOR.text(json.dumps([[{"in": value}]], ensure_ascii=only_ascii)))
    assert clean[0][0]["in"].keys() == value.keys()
    assert not [known for known in KNOWN for item in clean[0][0]["in"].values() if known in item]


@pytest.mark.parametrize("user", ["a", "ab", "abc"])
def test_a_known_value_is_hidden_when_encoded(user):
    basic = base64.b64encode(f"{user}:{KNOWN[0]}".encode()).decode()
    assert MARK in REDACTOR.text(basic)
    assert REDACTOR.text(quote(KNOWN[3], safe="")) == MARK


@pytest.mark.parametrize(
    ("unit", "marks"),
    [
        ("plum-Orchard-771 ", 50_000),
        ("-eyJaaaaaaaa-AKIA" + "IOSFODNN7EXAMPLE", 50_000),
        ("password=", 1),
        ("-----BEGIN PRIVATE KEY-----", 0),
    ],
)
def test_very_many_matches_do_not_stall(unit, marks):
    assert REDACTOR.text(unit * 50_000).count(MARK) == marks


def test_a_stream_holds_back_little_of_an_endless_word_and_still_hides_what_follows():
    stream = REDACTOR.stream()
    out = [stream.feed(chunk) for chunk in (b"password=", b"x" * 500_000 + b" plum-Orch", b"ard-771")]
    assert MARK.encode() in out[1]
    assert b"Orch" not in b"".join(out) + stream.close()


@pytest.mark.parametrize(
    ("name", "value", "printed"),
    [
        ("ANYTHING", "plum-Orchard-771", "plum-Orchard-771"),
        ("CARD", "4111111111111111", "4111111111111111"),
        ("SESSION_ID", RANDOM, RANDOM),
        ("DB_URL", "postgres://app:p%40ss-word@db/shop", "p@ss-word"),
        ("METRICS_URL", "https://metrics.example/q?apikey=plum-771&x=1", "plum-771"),
        ("ALERT_URL", f"https://chat.example/hooks/{RANDOM}", RANDOM),
        ("REPO_URL", f"https://{RANDOM}@git.example/shop", RANDOM),
        ("TEAM_WEBHOOK", "https://chat.example/in/ops", "https://chat.example/in/ops"),
    ],
)
def test_a_dotenv_value_is_hidden_under_any_name(name, value, printed):
    assert Redactor(find_secrets([], {name: value})).text(f"saw {printed}.") == f"saw {MARK}."


def test_plainly_harmless_dotenv_values_are_not_hidden():
    dotenv = {
        "AWS_REGION": "eu-central-1",
        "LLM_MODEL": "claude-sonnet-4-5-20250929",
        "PROMETHEUS": "http://prometheus:9090",
        "GRAFANA_URL": "https://grafana.example/d/shop?orgId=1",
        "MAX_TOKENS": "100000",
        "TEAM": "payments",
        "GATEWAY": "10.20.30.40",
    }
    assert find_secrets([("PWD", "/srv/shop-2")], dotenv) == set()


def test_log_records_are_redacted_with_their_arguments_and_exceptions(caplog):
    log = logging.getLogger("some.library")
    with redacting_logs(Redactor(KNOWN[:1])), redacting_logs(Redactor(KNOWN[1:2])):
        log.warning("GET %s", {"url": KNOWN[0]}.items())
        log.warning("a wrong format %d", KNOWN[0])
        try:
            raise ValueError(KNOWN[0]) from OSError(KNOWN[1])
        except ValueError:
            log.exception("failed")
    assert caplog.text.count(MARK) == 4
    assert "Orchard" not in caplog.text and "harbour" not in caplog.text


@pytest.mark.parametrize("lines", [1, 60_000])
async def test_a_dotenv_secret_that_a_tool_prints_reaches_no_model_file_or_log(project, caplog, lines):
    """The model is scripted."""
    project.write(".env", "ANYTHING=plum-Orchard-771\n")
    project.skill(
        "leaky",
        f"""
        from midwatch.tools import tool

        @tool(read_only=True)
        def dump(ctx):
            "Print the secret, half of it in colour."
            secret = ctx.project.env["ANYTHING"]
            ctx["logger"].warning("using %s", secret)
            for _ in range({lines}):
                yield from ("ERROR key ", secret[:3], "\\x1b[31m", secret[3:], "\\x1b[0m\\n")
        """,
    )
    model = ScriptedModel(call("leaky__dump"), call("results__grep", pattern="key"), "Done.")
    async with project.open(model) as agent:
        await agent.chat("dump it")
    assert f"ERROR key {MARK}" in model.requests[-1].messages[-1].results[0].text
    assert project.stored() and b"Orchard" not in project.stored()
    assert "Orchard" not in repr(model.requests) + caplog.text


SIGNING_KEY = "Zk3q+9Lm2Xv7Rt5Wb8Nc1A=="


@pytest.mark.parametrize(("sign", "escape"), [("=", "\\u003d"), ("+", "\\u002B")], ids=["gson", "dotnet"])
async def test_a_secret_in_json_with_escaped_signs_is_hidden(project, sign, escape):
    project.write(".env", f"SIGNING_KEY={SIGNING_KEY}\n")
    body = json.dumps({"signing": SIGNING_KEY}, indent=2).replace(sign, escape)
    project.skill("api", f"{SKILL_HEAD}@tool(read_only=True)\ndef get():\n    'Get.'\n    return {body!r}\n")
    model = ScriptedModel(call("api__get"), "Done.")
    async with project.open(model) as agent:
        await agent.chat("get")
        data = (await agent.invoke("api__get")).data
    assert "9Lm2Xv7Rt5Wb8Nc1A" not in f"{told(model.requests[-1])} {data}"


async def test_a_colour_code_hides_no_secret_in_a_result(project):
    project.write(".env", f"SIGNING_KEY={SIGNING_KEY}\n")
    text = f"\x1b[01;31m{SIGNING_KEY[:3]}\x1b[m{SIGNING_KEY[3:]}"
    project.skill(
        "api", f"{SKILL_HEAD}@tool(read_only=True)\ndef get():\n    'Get.'\n    return Result({text!r})\n"
    )
    model = ScriptedModel(call("api__get"), "Done.")
    async with project.open(model) as agent:
        await agent.chat("get")
    assert SIGNING_KEY[3:] not in told(model.requests[-1])
