"""The embedding model that the config names."""

import logging
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from midwatch.config import Config
from midwatch.errors import MidwatchError
from midwatch.plumbing.extras import missing
from midwatch.search.locking import writing

if TYPE_CHECKING:
    from midwatch.search.embeddings import Embeddings

logger = logging.getLogger(__name__)


def vector_folder(config: Config, what: str) -> Path:
    return config.data_folder / "search" / config.agent / ("" if what == "tools" else what)


def load_embeddings(config: Config, what: str) -> "Embeddings | None":
    """With a cache of their own for `what`, such as "tools". None where there is no model."""
    try:
        return open_embeddings(config, what)
    except MidwatchError as error:
        logger.warning("%s are searched by their words alone. %s", what.capitalize(), error)
        return None


def open_embeddings(config: Config, what: str) -> "Embeddings | None":
    """`load_embeddings`, which raises if the model cannot be had."""
    settings = config.settings.search
    if settings.semantic is False:
        return None
    if not all(map(find_spec, ("onnxruntime", "tokenizers", "huggingface_hub"))):
        if not settings.semantic:
            return None
        raise missing("semantic", "search.semantic")
    from midwatch.search.embeddings import Embeddings
    from midwatch.search.encoder import Encoder

    folder = config.folder / Path(settings.model).expanduser()
    is_folder = folder.is_dir() or settings.model.count("/") != 1 or settings.model[0] in "./~"
    return Embeddings(Encoder(folder if is_folder else settings.model), vector_folder(config, what))


def erase_vectors(
    config: Config, what: str, embeddings: "Embeddings | None" = None, keep: Iterable[str] = ()
) -> None:
    """All but those of `keep`. Only its own model can read a cache, so another model's goes whole."""
    for file in list(vector_folder(config, what).glob("vectors-*")):
        if embeddings is not None and file.name == f"vectors-{embeddings.encoder.identity}":
            embeddings.keep_only(keep)
        elif file.suffix != ".lock":
            with writing(file.with_suffix("")):
                file.unlink(missing_ok=True)
