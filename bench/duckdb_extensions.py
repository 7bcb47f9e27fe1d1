"""The extensions of the DuckDB that Tarn is compared with. It never downloads one."""

import sys

from object_stores import Minio
from postgres_server import CHECKOUT

PACKAGES = CHECKOUT / "build/env-bench"


def extension_file(name: str) -> str:
    file = next(PACKAGES.glob(f"duckdb_extension_{name}/**/{name}.duckdb_extension"), None)
    if not file:
        sys.exit(f"error: {PACKAGES} lacks DuckDB's {name} extension\n  `make bench` installs it.")
    return str(file)


def reach_store(store: Minio, address: str) -> str:
    """The statements after which `httpfs` finds `store` at `address`."""
    return f"""
        SET http_proxy = '';
        CREATE SECRET (TYPE s3, ENDPOINT '{address}', URL_STYLE 'path', USE_SSL false,
                       KEY_ID '{store.access_key_id}', SECRET '{store.secret_access_key}')
    """
