"""Where the files of memory are kept."""

from midwatch.config import Config
from midwatch.memory.backends.base import Backend, MemoryPathError
from midwatch.memory.backends.folder import Folder, memory_folder, profile_folder
from midwatch.memory.backends.table import Table
from midwatch.store.database import Database
from midwatch.store.memory_files import MEMORY, PROFILES, MemoryFiles

__all__ = ["MEMORY", "PROFILES", "Backend", "Folder", "MemoryPathError", "Table", "backend_of", "on_disk"]


def backend_of(config: Config, database: Database, area: str) -> Backend:
    """Connects to nothing yet."""
    settings, replicas = config.settings.learning.memory, database.engine.name == "postgresql"
    table = Table(MemoryFiles(database, config.agent, area))
    if area == PROFILES:
        return table if replicas else on_disk(config, area)
    match settings.backend_for(replicas):
        case "redis":
            from midwatch.memory.backends.redis import Keys

            return Keys(settings.redis)
        case "s3":
            from midwatch.memory.backends.s3 import Bucket

            return Bucket(settings.s3, config.env)
        case "database":
            return table
    return on_disk(config, area)


def on_disk(config: Config, area: str) -> Folder:
    return memory_folder(config) if area == MEMORY else profile_folder(config)
