"""The jobs of the calling chat. Changes are staged. Grant: `schedule`."""

import json
from typing import cast

from ._host import attempt, interface
from ._json import encode
from .documents import Job, NewJob


def add(job: NewJob) -> Job:
    return cast("Job", json.loads(attempt(interface("schedule").add, encode(job))))


def jobs() -> list[Job]:
    return cast("list[Job]", json.loads(attempt(interface("schedule").jobs)))


def remove(job_id: str) -> None:
    attempt(interface("schedule").remove, job_id)
