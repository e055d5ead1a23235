"""Why a message gets no turn, on any platform. `midwatch explain` tells it for a week."""

from midwatch.errors import MidwatchError

NOT_ADDRESSED = MidwatchError(
    "MESSAGE_NOT_ADDRESSED",
    "It did not mention the agent or reply to it.",
    "Mention the agent. To have it answer everything, set `respond: all` in its adapter's block.",
)
FOR_ANOTHER = MidwatchError(
    "MESSAGE_NOT_ADDRESSED", "It begins with the name of someone else.", "Mention the agent too."
)
FROM_A_BOT = MidwatchError(
    "MESSAGE_FROM_BOT",
    "A bot, an app or an anonymous admin sent it, and only people are answered.",
    "Ask as a person. Programs use POST /chat or the webhooks of `alerts`.",
)
EDITED = MidwatchError("MESSAGE_EDITED", "It is an edit, and only new messages are answered.", "Send it anew.")
UNREADABLE = MidwatchError(
    "MESSAGE_UNREADABLE", "It holds nothing that the agent can read.", "Send text, a photo or a text file."
)
