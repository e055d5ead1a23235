"""Every section, in the order of the navigation."""

from midwatch.console.pages import approvals, chat, conversations, overview

SECTIONS = [
    overview.section,
    approvals.section,
    conversations.section,
    chat.section,
]
