import os
import re
import shutil

import pytest
from fastapi import FastAPI
from playwright.sync_api import expect, sync_playwright

from jh_graph.server import create_app
from tests.provider import Say, always_first
from tests.server.support import KEY, MODEL, QUESTION, WRONG, until

_FLAGS = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)
expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    names = ("chromium", "chromium-browser", "google-chrome")
    path = next(filter(None, map(shutil.which, names)), None)
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("There is no Chromium on PATH.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=_FLAGS.split())


@pytest.fixture
def page(browser, serve):
    """A tab that fails the test on a script error, a breach of policy or another host."""
    context, faults = browser.new_context(), []
    context.route(
        re.compile(r"^https?://(?!127\.0\.0\.1:)"),
        lambda route: (faults.append(route.request.url), route.abort()),
    )
    page = context.new_page()
    page.on("pageerror", lambda error: faults.append(error.message))
    page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
    yield page
    context.close()
    assert faults == []


@pytest.fixture
def mounted(serve):
    app = FastAPI()
    app.mount("/ai", create_app(MODEL, api_key=KEY, max_retries=0))
    return f"{serve(app).url}/ai"


def ask(page, question=QUESTION):
    page.get_by_label("Question").fill(question)
    page.get_by_role("button", name="Ask").click()


def test_a_judged_run_by_keyboard(page, serve, provider):
    provider.play(in_role=Say(WRONG, delay=1))
    page.goto(serve().url)
    expect(page.get_by_role("button", name="Ask")).to_be_enabled()
    page.keyboard.type(QUESTION)
    page.keyboard.press("Control+Enter")
    expect(page.locator("[data-node=solve_persona]")).to_have_class("active")
    expect(page.locator(".answer")).to_have_text("42")
    expect(page.locator("[data-node=judge]")).to_have_class("done")
    neutral, persona = page.locator(".solution").all()
    expect(neutral).to_contain_text("Chosen")
    expect(persona).to_contain_text("Mathematician")
    assert neutral.bounding_box()["y"] == persona.bounding_box()["y"]
    expect(page.locator(".verdict")).to_contain_text(
        ["Neutral shown first: Neutral wins", "Persona shown first: Neutral wins"]
    )
    expect(page.locator("#outcome")).to_contain_text(re.compile(r"5 calls .* \$0\.000\d+"))


def test_model_text_stays_text_and_fits_a_phone(page, serve, provider):
    markup = f"<img src=x onerror=alert(1)><b id=bold>{'x' * 200}</b>\u2028"
    provider.play(
        neutral=f"{markup} The answer is 42.",
        in_role=WRONG,
        judge=lambda request: f"{markup} {always_first(request)}",
    )
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(serve(max_attempts=2).url)
    ask(page)
    expect(page.locator(".answer")).to_have_text("Can't answer")
    expect(page.locator("#outcome")).to_contain_text("never settled")
    expect(page.locator(".round")).to_have_count(2)
    expect(page.locator(".solution .text").first).to_contain_text("<img src=x")
    assert page.locator("#run img, #bold").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_panel_and_cascade_say_how_the_answer_is_supported(page, serve, provider):
    provider.play(in_role=WRONG)
    page.goto(serve(methods=["panel", "cascade"], strong_model="openai:gpt-4o").url)
    ask(page)
    expect(page.locator("#outcome")).to_contain_text("3 of 4 solvers")
    expect(page.locator(".solution")).to_have_count(4)
    page.get_by_label("Method").select_option("cascade")
    ask(page)
    expect(page.locator("#outcome")).to_contain_text("the strong model answered")
    expect(page.locator("[data-node=solve_strong]")).to_have_class("done")


def test_a_failure_is_no_answer_and_escape_stops_the_run(page, serve, provider):
    provider.play(in_role=Say(status=500))
    page.goto(serve().url)
    ask(page)
    expect(page.get_by_role("alert")).to_contain_text("provider failed")
    expect(page.locator(".answer")).to_have_count(0)
    provider.play(in_role=Say(delay=60))
    ask(page)
    expect(page.locator(".solution")).to_have_count(1)
    page.keyboard.press("Escape")
    expect(page.get_by_role("status")).to_have_text("Stopped.")
    until(lambda: provider.in_flight == 0)


def test_the_page_works_mounted_and_with_a_key(page, mounted):
    page.goto(mounted)
    page.get_by_label("API key").fill("wrong")
    ask(page)
    expect(page.get_by_role("alert")).to_contain_text("key is wrong")
    page.get_by_label("API key").fill(KEY)
    page.keyboard.press("Enter")
    expect(page.locator("#outcome")).to_contain_text("Unanimous")
    page.get_by_role("link", name="API").click()
    expect(page.get_by_text("/v1/chat/completions").first).to_be_visible()
    expect(page.get_by_role("button", name="Authorize").first).to_be_visible()


def test_the_playground_asks_for_the_key_and_shows_failures(page, mounted, provider):
    page.on("dialog", lambda dialog: dialog.accept(KEY))
    page.goto(f"{mounted}/jekyll-hyde/playground/")
    page.locator("textarea").first.fill(QUESTION)
    page.get_by_role("button", name="Start").click()
    expect(page.get_by_text("unanimous").first).to_be_visible()
    provider.play(in_role=Say(status=500))
    page.get_by_role("button", name="Start").click()
    expect(page.get_by_role("alert")).to_contain_text("provider failed")
