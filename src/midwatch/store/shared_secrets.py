"""Secrets that midwatch makes for itself. Each replica would make its own, so the first one's holds for all."""

import asyncio
import logging
from pathlib import Path

from sqlalchemy import Connection, text

from midwatch.errors import PermanentError
from midwatch.plumbing.files import replace_file
from midwatch.store.schema import shared_secrets
from midwatch.store.store import Store

logger = logging.getLogger(__name__)

_LOCK = text(
    "INSERT INTO shared_secrets (name, sealed) VALUES (:name, :sealed)"
    " ON CONFLICT (name) DO UPDATE SET name = excluded.name RETURNING sealed"
)


async def agree(store: Store, file: Path, own: str) -> str:
    """Make `file`, which holds `own`, hold the secret of that name which all replicas have. Returns it."""
    name = file.name

    def work(connection: Connection) -> str:
        sealed = store.vault.seal(own, name)
        try:
            return str(store.vault.unseal(connection.scalar(_LOCK, {"name": name, "sealed": sealed}), name))
        except PermanentError:
            logger.warning("store.secret_key has changed, so all replicas now take the %s of this one.", name)
            connection.execute(shared_secrets.update().filter_by(name=name).values(sealed=sealed))
            return own

    if (agreed := await store.database.write(work)) != own:
        await asyncio.to_thread(replace_file, file, f"{agreed}\n".encode())
    return agreed
