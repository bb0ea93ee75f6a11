"""A run whose files would fill the page cache reuses a few pages instead, which costs less than new ones."""

from skyjoin.engine import machine
from skyjoin.engine.plan import Plan
from skyjoin.engine.shuffle import page_cache
from skyjoin.io import storage
from skyjoin.runners.embedded.tasks import Task

# Linux lets about this share of memory wait to be written, so larger spills go to the disk in any case.
_LEAST_SHARE_OF_MEMORY = 0.2
_FILES_PER_TASK = 16
_TASKS_UNTIL_WRITTEN = 8


def strains_memory(plan: Plan) -> bool:
    """A plan of one step has no spills, and may be a prescan, after which the input is read again."""
    return len(plan.steps) > 1 and plan.input_bytes > _LEAST_SHARE_OF_MEMORY * machine.memory_bytes()


def give_up_pages(plan: Plan, finished: Task) -> None:
    read = list(_bytes_read(plan, finished).items())
    # A task reads a little of many spill files, so they take turns.
    turns = len(read) // _FILES_PER_TASK + 1
    for path, stop in read[finished.number % turns :: turns]:
        page_cache.give_up(path, stop)
    if finished.splits:
        for number in (finished.number, max(finished.number - _TASKS_UNTIL_WRITTEN, 0)):
            page_cache.give_up(finished._replace(number=number).path("spill"))


def _bytes_read(plan: Plan, task: Task) -> dict[str, int]:
    """How much of each file the tasks up to this one are done with. Splits and keys ascend within a file."""
    read: dict[str, int] = {}
    for split in task.splits:
        part = plan.sources[split.source].parts[split.part]
        if part.text and not storage.is_remote(part.uri):
            read[str(storage.local_path(part.uri))] = split.stop
    for spilled in task.inboxes[-1][1].values() if task.inboxes else ():
        read |= spilled.first_offsets()
    return read
