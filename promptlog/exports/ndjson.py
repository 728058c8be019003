"""The log's own format: the chosen records, in the order in which they were written."""

import heapq
from typing import BinaryIO

from promptlog.errors import Unreadable
from promptlog.exports.job import Format, Job
from promptlog.log import codec
from promptlog.present.safe import printable_json


def _write(job: Job, out: BinaryIO) -> None:
    owners = {record: request for request in job.requests for record in request.records}
    written, on_terminal = set(), out.isatty()
    for record in heapq.merge(*(source.records for source in job.timeline.sources), key=lambda record: record.at):
        request = owners.pop(record, None)
        if request and (not job.types or record.type in job.types):
            try:
                fields = record.load()
            except Unreadable as error:
                job.skipped.append(str(error))
            else:
                line = codec.encode(job.redactor.value(fields) if job.redactor else fields)
                out.write(codec.to_bytes((printable_json(line) if on_terminal else line) + "\n"))
                written.add(request)
        if request and record is request.first:
            job.advance(1)
    job.skipped += ["a record is no longer in the log"] * len(owners)
    job.written = len(written)


FORMAT = Format(_write, writes_records=True)
