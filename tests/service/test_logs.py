import json
import logging
from datetime import datetime

import pytest
import structlog

from moorage.engine.commands import Log
from moorage.service.logs import Logs


@pytest.fixture
def logs(monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])
    logs = Logs()
    logs.install()
    yield logs
    structlog.reset_defaults()


def written(capsys):
    return [line.split("\t") for line in capsys.readouterr().out.splitlines()]


def test_an_entry_is_one_line_of_columns_that_ends_in_json(logs, capsys):
    logs.write(Log("info", "shim.cache.task", "pod bound", {"pod": "default/a", "tries": 2}))
    ((time, *columns, fields),) = written(capsys)
    assert datetime.fromisoformat(time).tzname() == "UTC"
    assert columns == ["INFO", "shim.cache.task", "pod bound"]
    assert json.loads(fields) == {"pod": "default/a", "tries": 2}


def test_a_tenants_text_cannot_forge_a_line_or_drive_a_terminal(logs, capsys):
    text = "a\nERROR\tb\r\x1b[2J\x9b\x7f\u2028\u202e%s"
    logs.write(Log("warning", "core", text, {"cause": text}))
    ((_, _, _, message, fields),) = written(capsys)
    assert (message + fields).isprintable()
    assert json.loads(fields) == {"cause": text}


def test_a_logger_takes_the_level_of_its_nearest_parent_as_soon_as_that_changes(logs, capsys):
    def heard(level):
        for name in ("core.scheduler.queue", "core.schedulerish", "shim"):
            logs.write(Log(level, name, "hello", {}))
        return [columns[2] for columns in written(capsys)]

    assert (heard("debug"), len(heard("info"))) == ([], 3)
    logs.set_levels({"": logging.ERROR, "core": logging.INFO, "core.scheduler": logging.DEBUG})
    assert heard("debug") == ["core.scheduler.queue"]
    assert heard("info") == ["core.scheduler.queue", "core.schedulerish"]


def test_what_a_library_logs_takes_the_same_form(logs, capsys):
    logging.getLogger("aiohttp.server").error("bad %s", "request", exc_info=ValueError("two\nlines"))
    ((_, *columns, fields),) = written(capsys)
    assert columns == ["ERROR", "aiohttp.server", "bad request"]
    assert "two\nlines" in json.loads(fields)["exception"]
