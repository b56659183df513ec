"""Runs a command beside an S3 server on loopback, whose bucket `bucket` holds a folder under `shards/`.

For `isolation.py`. The server logs each request to standard error.

usage: python s3.py FOLDER COMMAND...
"""

import os
import subprocess
import sys
from pathlib import Path

PORT = 9000
os.environ.update(
    AWS_ACCESS_KEY_ID="dummy",
    AWS_SECRET_ACCESS_KEY="dummy",
    AWS_DEFAULT_REGION="us-east-1",
    AWS_EC2_METADATA_DISABLED="true",
    AWS_ENDPOINT_URL=f"http://127.0.0.1:{PORT}",
    NO_PROXY="127.0.0.1",
)
import boto3  # noqa: E402
from moto.server import ThreadedMotoServer  # noqa: E402

server = ThreadedMotoServer("127.0.0.1", PORT, verbose=False)
server.start()
client = boto3.client("s3")
client.create_bucket(Bucket="bucket")
for path in Path(sys.argv[1]).iterdir():
    client.put_object(Bucket="bucket", Key=f"shards/{path.name}", Body=path.read_bytes())
code = subprocess.call(sys.argv[2:])
server.stop()
sys.exit(code)
