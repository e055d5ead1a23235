"""Short ways to read an explanation."""

from midwatch.explain import explain


async def why(agent, topic, conversation=None, turn=-1):
    """All that one section says, as text."""
    return said(await explain(agent.desk, conversation, turn), topic)


def said(explanation, topic):
    findings = [finding for it in explanation.sections if it.topic == topic for finding in it.findings]
    return "\n".join(" ".join([it.text, *it.details, it.fix, it.code or ""]).strip() for it in findings)
