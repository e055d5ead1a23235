"""Keeps credentials out of everything that is shown, sent or stored."""

from midwatch.secrets.finding import find_secrets, holds_a_secret, names_a_secret
from midwatch.secrets.logs import redacting_logs
from midwatch.secrets.redactor import MARK, Redactor

__all__ = ["MARK", "Redactor", "find_secrets", "holds_a_secret", "names_a_secret", "redacting_logs"]
