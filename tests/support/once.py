"""What each test would work out anew, with the same result, is worked out once in a process."""

from functools import lru_cache

import pytest
from sqlalchemy import create_engine
from sqlalchemy.util import LRUCache

from midwatch.api import openapi
from midwatch.secrets import redactor


class Statements(LRUCache):
    """Compiled SQL. SQLAlchemy's key begins with an object that each engine has for itself."""

    def get(self, key, default=None):
        return super().get((type(key[0]), *key[1:]), default)

    def __setitem__(self, key, value):
        super().__setitem__((type(key[0]), *key[1:]), value)


@pytest.fixture(scope="session", autouse=True)
def worked_out_once():
    statements, document, documents = Statements(2000), openapi.document, []
    index = lru_cache(8)(redactor._Index)

    def engine(url, **options):
        return create_engine(url, execution_options={"compiled_cache": statements}, **options)

    def described(app):
        if not documents:
            documents.append(document(app))
        return documents[0]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("midwatch.store.database.create_engine", engine)
        patch.setattr(openapi, "document", described)
        patch.setattr(redactor, "_Index", lambda known: index(frozenset(known)))
        yield
