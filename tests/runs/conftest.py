from tests.support.postgres import both_databases  # noqa: F401
