"""The example against canned replies. check_engines.py runs it against the real servers."""

import json
import runpy
from uuid import uuid4

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from jh_graph import load_cases
from tests.deployment.engines import ROOT

# By question: the run's status, and the body of its `join`.
RUNS = {
    "What is 6 times 7?": ("success", {"answer": "42"}),
    "Does this run fail?": ("error", {"__error__": {"error": "Error", "message": "No quota."}}),
    "Is this run cancelled?": ("interrupted", {"answer": "left over"}),
    "Is this run refused?": None,
}


@pytest.fixture
async def url():
    runs = {}

    async def create_thread(request):
        return web.json_response({"thread_id": str(uuid4())})

    async def create_run(request):
        run = runs[request.match_info["id"]] = RUNS[(await request.json())["input"]["question"]]
        return web.json_response({"run_id": "1"}, status=200 if run else 422)

    async def get_run(request):
        return web.json_response({"status": runs[request.match_info["id"]][0]})

    async def join(request):
        return web.json_response(runs[request.match_info["id"]][1])

    app = web.Application()
    app.router.add_post("/threads", create_thread)
    app.router.add_post("/threads/{id}/runs", create_run)
    app.router.add_get("/threads/{id}/runs/1", get_run)
    app.router.add_get("/threads/{id}/runs/1/join", join)
    async with TestServer(app, host="127.0.0.1") as server:
        yield f"http://127.0.0.1:{server.port}"


async def test_a_run_that_did_not_succeed_is_an_error_row(url, tmp_path, capsys):
    (tmp_path / "q.csv").write_text("\n".join(["question", *RUNS]))
    send = runpy.run_path(str(ROOT / "examples/send_to_deployment.py"))["send"]
    assert await send(load_cases(tmp_path / "q.csv", need_gold=False), url, "jekyll_hyde") == 1
    rows = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert [row["question"] for row in rows] == list(RUNS)
    assert [row.get("answer") for row in rows] == ["42", None, None, None]
    assert [row["error"] for row in rows[:2]] == [None, "Error: No quota."]
    assert "interrupted" in rows[2]["error"]
    assert "Not queued" in rows[3]["error"]
