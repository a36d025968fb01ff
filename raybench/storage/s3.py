"""Connecting to S3 with the credentials that `aws` and `ray up` would use.

Left to itself, pyarrow passes over a profile's `role_arn` (apache/arrow 41794).
"""

from __future__ import annotations

import os
from functools import cache, lru_cache
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from pyarrow import fs


def connect(location: str) -> tuple[fs.FileSystem, str]:
    """The file system, and the path in it. A new one is made whenever temporary credentials have been renewed."""
    from botocore.exceptions import BotoCoreError, ClientError, ConnectionError

    try:
        credentials = None if urlsplit(location).password else _credentials(location)
        return _file_system(location, credentials and credentials.get_frozen_credentials())
    except ConnectionError as error:
        raise OSError(f"cannot renew the AWS credentials: {error}") from None
    except (BotoCoreError, ClientError) as error:
        raise PermissionError(f"cannot get AWS credentials: {error}") from None


@cache
def _credentials(location: str) -> Any:
    import boto3

    return boto3.Session().get_credentials()


@lru_cache(16)
def _file_system(location: str, keys: Any) -> tuple[fs.FileSystem, str]:
    if keys is None:
        system, path = fs.FileSystem.from_uri(location)
        return system, path
    uri = urlsplit(location)
    options: dict[str, Any] = {
        name: {"true": True, "false": False}.get(text, text) for name, text in parse_qsl(uri.query)
    }
    options.setdefault("endpoint_override", os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL"))
    if "region" not in options and not options["endpoint_override"]:
        options["region"] = fs.resolve_s3_region(uri.netloc)
    try:
        system = fs.S3FileSystem(
            access_key=keys.access_key, secret_key=keys.secret_key, session_token=keys.token, **options
        )
    except TypeError:
        raise PermissionError(f"S3 does not take all of the options {', '.join(dict(parse_qsl(uri.query)))}") from None
    return system, uri.netloc + unquote(uri.path).rstrip("/")
