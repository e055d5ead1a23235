"""Every section, in the order of the navigation."""

from midwatch.console.pages import (
    approvals,
    chat,
    config,
    conversations,
    keys,
    lessons,
    memory,
    overview,
    rules,
    schedules,
    tools,
)

SECTIONS = [
    each.section
    for each in (overview, approvals, conversations, chat, memory, lessons, tools, rules, schedules, keys, config)
]
