from support.console import browser  # noqa: F401
