"""What a running turn shows in a chat."""

from types import SimpleNamespace

from midwatch.channels.drafts import _Live
from midwatch.progress import CallBegan
from midwatch.records import Call, Principal


def test_a_mention_in_a_calls_input_is_shown_as_text():
    live = _Live()
    live.see(CallBegan(Call("1", "ops__say", {"text": "`<@U0123ABCD>`"}, Principal("slack", "U1"), "1")))
    assert live.text(SimpleNamespace(room=4000)) == """⏳ `ops__say {"text": "'< @U0123ABCD>'"}`"""
