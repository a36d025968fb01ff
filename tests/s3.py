"""An S3-compatible server for tests, which can be made to fail."""

import logging
import threading
from contextlib import contextmanager
from types import SimpleNamespace

import boto3
from moto.server import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import make_server

CREDENTIALS = {
    "AWS_ACCESS_KEY_ID": "test",
    "AWS_SECRET_ACCESS_KEY": "test",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
}


@contextmanager
def s3_server(host="127.0.0.1"):
    """Needs `CREDENTIALS` in the environment. While `.failing` is set, every request gets status 503."""
    application, state = DomainDispatcherApplication(create_backend_app), SimpleNamespace(failing=False, refused=0)

    def serve(environ, respond):
        state.last_key = environ.get("HTTP_AUTHORIZATION", "").partition("Credential=")[2].partition("/")[0]
        if not state.failing:
            return application(environ, respond)
        state.refused += 1
        respond("503 Service Unavailable", [("Content-Length", "0")])
        return []

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = make_server(host, 0, serve, threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    state.client = boto3.client("s3", endpoint_url=f"http://{host}:{server.port}")
    state.client.create_bucket(Bucket=(bucket := f"bucket-{server.port}"))
    state.bucket, state.uri = (
        bucket,
        f"s3://{bucket}/study?endpoint_override={host}:{server.port}&scheme=http&region=us-east-1",
    )
    try:
        yield state
    finally:
        server.shutdown()
