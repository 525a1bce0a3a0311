"""The worker's loop: run one task after another, for as long as Slicer wants them."""

import importlib
import json
import os
import shutil
import sys
import threading
import time
import traceback
from pathlib import Path
from typing import Any

from anatomykit import InputError, progress
from anatomykit_slicer.worker import messages

POLL_SECONDS = 0.01


def serve(folder: Path, slicer_pid: int) -> None:
    threading.Thread(target=_end_with_slicer, args=(folder, slicer_pid), daemon=True).start()
    with (folder / messages.EVENTS).open("a", buffering=1) as events:
        print(json.dumps({"pid": os.getpid()}), file=events)
        with progress.reporting(
            lambda stage, done: print(json.dumps({"stage": stage, "done": float(done)}), file=events)
        ):
            while True:
                if (folder / messages.REQUEST).exists():
                    messages.finish(messages.send(folder / messages.REPLY, _answer(folder / messages.REQUEST)))
                time.sleep(POLL_SECONDS)


def _answer(request: Path) -> dict[str, Any]:
    try:
        root, module, name, arguments = messages.finish(messages.receive(request))
        if root not in sys.path:
            sys.path.append(root)
        return {"value": getattr(importlib.import_module(module), name)(*arguments)}
    except InputError as error:
        return {"refusal": error.args}
    except ModuleNotFoundError as error:
        return {"refusal": (sys.executable, f"this Python lacks {error.name}", "install AnatomyKit into it with pip")}
    except OSError as error:
        remedy = "check the free space and permissions, and close programs that have it open"
        return {"refusal": (error.filename or "The work", error.strerror or str(error), remedy)}
    except Exception as error:
        return {"fault": f"{type(error).__name__}: {error}", "traceback": traceback.format_exc()}


def _end_with_slicer(folder: Path, slicer_pid: int) -> None:
    while (folder / messages.WANTED).exists() and _is_running(slicer_pid):
        time.sleep(0.2)
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)


def _is_running(pid: int) -> bool:
    try:
        if sys.platform == "win32":  # there, os.kill ends the process whatever the signal
            import _winapi

            handle = _winapi.OpenProcess(_winapi.SYNCHRONIZE, False, pid)
            running = _winapi.WaitForSingleObject(handle, 0) == _winapi.WAIT_TIMEOUT
            _winapi.CloseHandle(handle)
            return running
        os.kill(pid, 0)
    except OSError:
        return False
    return True
