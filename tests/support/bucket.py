"""A new bucket on an S3 server of the test run's own."""

import logging
import os


class Bucket:
    def __init__(self, s3):
        self.s3, self.name = s3, f"test-{os.urandom(4).hex()}"
        logging.getLogger("werkzeug").setLevel(logging.WARNING)
        s3.create_bucket(Bucket=self.name)

    def uri(self, key):
        return f"s3://{self.name}/{key}"

    def keys(self, prefix=""):
        listing = self.s3.list_objects_v2(Bucket=self.name, Prefix=prefix)
        return [entry["Key"] for entry in listing.get("Contents", [])]

    def read(self, key):
        return self.s3.get_object(Bucket=self.name, Key=key)["Body"].read()

    def write(self, key, content):
        self.s3.put_object(Bucket=self.name, Key=key, Body=content)
        return self.uri(key)

    def result_lines(self, folder):
        """The rows in a finished folder of text parts."""
        assert self.keys(f"{folder}/_") == [f"{folder}/_SUCCESS", f"{folder}/_schema.json"]
        return b"".join(map(self.read, self.keys(f"{folder}/part-"))).decode().splitlines()
