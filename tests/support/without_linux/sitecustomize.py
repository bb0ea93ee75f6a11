"""With this folder on PYTHONPATH, every Python process lacks what macOS lacks, workers included."""

import ctypes
import errno
import mmap
import multiprocessing
import os
import resource
import select
import signal

LINUX_ONLY = {
    os: """sched_getaffinity sched_setaffinity sched_getscheduler sched_setscheduler posix_fadvise
        posix_fallocate copy_file_range splice fdatasync memfd_create eventfd pidfd_open pipe2 getrandom
        waitid getxattr setxattr listxattr removexattr getresuid unshare O_TMPFILE O_DIRECT O_NOATIME O_PATH
        POSIX_FADV_SEQUENTIAL POSIX_FADV_DONTNEED POSIX_FADV_WILLNEED RWF_NOWAIT""",
    mmap: "MAP_POPULATE MADV_HUGEPAGE MADV_NOHUGEPAGE MADV_REMOVE MADV_DONTFORK",
    resource: "prlimit RUSAGE_THREAD",
    select: "epoll",
    signal: "sigtimedwait sigwaitinfo pidfd_send_signal",
}
OF_GLIBC = ("mallopt", "malloc_trim", "prctl", "fallocate", "sync_file_range", "renameat2")
LINUX_FOLDERS = ("/proc/", "/sys/", "/dev/shm/")


def without_linux_folders(function):
    def guarded(path, *arguments, **options):
        if isinstance(path, str | bytes | os.PathLike) and f"{os.fsdecode(path)}/".startswith(LINUX_FOLDERS):
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)
        return function(path, *arguments, **options)

    return guarded


def without_glibc(lookup):
    def guarded(library, name):
        if name in OF_GLIBC:
            raise AttributeError(name)
        return lookup(library, name)

    return guarded


def hide():
    import builtins
    import io
    import shutil

    for module, names in LINUX_ONLY.items():
        for name in names.split():
            vars(module).pop(name, None)
    # It has seen the calls that have just gone.
    shutil._copyxattr = lambda *arguments, **options: None
    shutil._USE_CP_SENDFILE = shutil._USE_CP_COPY_FILE_RANGE = False
    ctypes.CDLL.__getitem__ = without_glibc(ctypes.CDLL.__getitem__)
    builtins.open = io.open = without_linux_folders(io.open)
    os.stat = without_linux_folders(os.stat)
    multiprocessing.set_start_method("spawn")


# pytest imports this file too, in its search for examples.
if __name__ == "sitecustomize":
    hide()
