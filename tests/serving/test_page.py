"""The page, in headless Chromium, on a real server."""

import json
import re
import threading
import time

import pytest
import torch
from playwright.sync_api import expect

import edu_dist
from edu_dist.decoding.streaming import Stream
from edu_dist.inference.generation import Generator
from edu_dist.judges.nli_judge import Referee
from edu_dist.models.chat.session import PackedSession
from tests.support.browser import new_page
from tests.support.harness import ROOT
from tests.support.serving import Gate, serving

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:the persona, query and response are cut")]
STORED = ROOT / "tests/fixtures/format-3/models"
MODELS = {"edu": STORED / "edu", "<b>chat</b>": STORED / "chat"}


@pytest.fixture(scope="module")
def browser_page():
    expect.set_options(timeout=30_000)
    with new_page() as page:
        yield page


@pytest.fixture
def page(browser_page):
    with serving(MODELS) as address:  # each has a port of its own, and so an empty storage
        browser_page.goto(address)
        expect(browser_page.get_by_role("button", name="Send")).to_be_enabled()
        yield browser_page
        browser_page.set_viewport_size({"width": 1400, "height": 900})


def say(page, text):
    page.get_by_label("Your message").fill(text)
    page.keyboard.press("Enter")
    return replies(page)


def replies(page):
    expect(page.get_by_role("button", name="Regenerate")).to_be_enabled()
    return page.locator(".reply .text").all_text_contents()


def click(page, name):
    page.get_by_role("button", name=name).first.click()


def downloaded(page, folder):
    with page.expect_download() as download:
        click(page, "Download")
    download.value.save_as(folder / "saved.jsonl")
    return list(map(json.loads, (folder / "saved.jsonl").read_text().splitlines()))


def test_each_model_answers_its_own_history_which_survives_a_reload_and_downloads(page, cli, tmp_path):
    persona, asked = ["i sail.", "<img src=x>"], ["are you a dentist?", "<b>i</b> 你"]
    page.get_by_label("Persona").fill("\n".join(persona))
    page.get_by_label("Show D beside U").check()
    page.get_by_role("button", name=asked[0]).click()
    replies(page)
    shown = say(page, asked[1])
    rows = []
    for name, decoder in [("edu", "D"), ("edu", "U"), ("<b>chat</b>", "D")]:
        history = []
        for text in asked:
            reply = edu_dist.load(MODELS[name]).reply(persona, [*history, text], decoder=decoder)
            rows.append({"persona": persona, "history": [*history, text], "response": reply})
            history += [text, reply]
    assert shown == [row["response"] for row in rows[::2] + rows[1::2]]
    assert page.locator(".asked").all_text_contents() == asked and not page.locator("main b, main script").count()

    page.reload()
    assert replies(page) == shown and page.get_by_label("Persona").input_value() == "\n".join(persona)
    downloaded(page, tmp_path)
    code, out, err = cli("show", tmp_path / "saved.jsonl")
    assert (code, list(map(json.loads, out.splitlines()))) == (0, [row for row in rows if row["response"]]), err
    assert out and "WARNING" not in err

    page.get_by_role("button", name="Regenerate").click()
    assert replies(page)[:3] == shown[:3] and replies(page)[3:] != shown[3:]
    page.get_by_role("button", name="Reset").click()
    expect(page.locator(".turn")).to_have_count(0)
    page.reload()
    click(page, "Undo")
    assert replies(page)[:3] == shown[:3]
    fetched = page.evaluate("performance.getEntriesByType('resource').map((entry) => entry.name)")
    assert fetched and all(url.startswith(page.url) for url in fetched)


def test_enter_during_composition_does_not_send(page):
    page.get_by_label("Your message").focus()
    session = page.context.new_cdp_session(page)
    session.send("Input.imeSetComposition", {"text": "nihao", "selectionStart": 5, "selectionEnd": 5})
    session.send("Input.dispatchKeyEvent", {"type": "rawKeyDown", "key": "Enter", "windowsVirtualKeyCode": 13})
    expect(page.locator(".turn")).to_have_count(0)
    session.send("Input.insertText", {"text": "你好"})
    page.keyboard.press("Enter")
    expect(page.locator(".asked")).to_have_text("你好")
    replies(page)


def test_a_second_tab_loses_nothing_of_the_first(page):
    other = page.context.new_page()
    other.goto(page.url)
    shown = say(page, "hello")
    other.get_by_label("Persona").press_sequentially("x")
    expect(other.locator(".reply .text")).to_have_text(shown)
    other.close()
    page.reload()
    assert replies(page) == shown and "x" in page.get_by_label("Persona").input_value()


def test_answers_outlive_their_server_and_their_models_names(browser_page, tmp_path):
    page = browser_page
    with serving(MODELS) as address:
        page.goto(address)
        expect(page.get_by_role("button", name="Send")).to_be_enabled()
        shown = say(page, "hello")
    click(page, "Regenerate")
    expect(page.locator(".failed .note")).to_contain_text(["cannot be reached"] * 2)
    assert replies(page) == shown
    with serving({"renamed": MODELS["edu"]}, port=int(address.rpartition(":")[2])):
        page.reload()
        assert sorted(replies(page)[1:]) == sorted(shown)
        expect(page.locator("#heads")).to_contain_text("edu · U (not served now)")
        assert sorted(row["response"] for row in downloaded(page, tmp_path)) == sorted(filter(None, shown))


def test_a_reload_in_mid_reply_keeps_what_was_written_and_what_was_typed(page, monkeypatch):
    step = Stream.step
    monkeypatch.setattr(Stream, "step", lambda own: time.sleep(0.05) if is_chat(own) else step(own))
    page.get_by_label("Your message").fill("hello")
    page.keyboard.press("Enter")
    expect(page.locator(".reply").first).to_have_attribute("aria-busy", "false")
    expect(page.locator("[aria-busy=true] .text")).not_to_be_empty()
    shown = page.locator(".reply .text").all_text_contents()
    page.get_by_label("Your message").fill("half a thought")
    page.reload()
    assert replies(page) == shown and page.get_by_label("Your message").input_value() == "half a thought"
    expect(page.locator(".note").last).to_have_text("Not finished.")


def is_chat(stream):
    return isinstance(stream._session, PackedSession)


def test_a_stopped_or_failed_turn_can_be_tried_again_after_another(page, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Stream, "add", lambda *_: 1 / 0)
        say(page, "hello")
    expect(page.locator(".failed .note")).to_have_text(["Decoding failed: division by zero"] * 2)
    expect(page.get_by_role("button", name="Download")).to_be_disabled()
    gate = Gate(monkeypatch)
    click(page, "how is your cat?")
    click(page, "Stop")
    expect(page.locator(".turn").last).to_contain_text("Stopped.")
    gate.open()
    click(page, "Try again")
    persona = page.get_by_label("Persona").input_value().splitlines()
    assert replies(page)[0] == edu_dist.load(MODELS["edu"]).reply(persona, ["hello"])


def test_download_has_the_shown_replies_with_edits_and_their_own_personas(page, tmp_path):
    expect(page.locator("aside")).to_contain_text("D drafts a reply")
    page.get_by_label("Show D beside U").check()
    page.get_by_label("Persona").fill("i sail.")
    page.get_by_label("Longest reply").fill("2")
    first = say(page, "hello")
    expect(page.locator(".note").last).to_have_text("Cut off at the length limit.")
    page.get_by_label("Show D beside U").uncheck()
    page.get_by_role("button", name="Edit").last.click()
    page.get_by_label("The reply of").fill("<i>Ahoy.</i>")
    click(page, "Save")
    page.get_by_label("load a character card").set_input_files(ROOT / "tests/corpora/roleplay/card-v2.png")
    expect(page.get_by_label("Persona")).to_have_value(re.compile("Wren mends kites"))
    say(page, "and?")

    rows = downloaded(page, tmp_path)
    edited, later = (row for row in rows if row["id"] == "<b>chat</b>")
    assert "edu · D" not in {row["id"] for row in rows}
    assert edited == {"id": "<b>chat</b>", "persona": ["i sail."], "history": ["hello"], "response": "<i>Ahoy.</i>"}
    assert (later["persona"][0], later["history"], later["cut"]) == (
        "You are Wren.",
        ["hello", "<i>Ahoy.</i>", "and?"],
        True,
    )
    click(page, "Version 2 of 2")
    assert replies(page)[1] == first[2]
    page.get_by_label("load a character card").set_input_files(ROOT / "docs/images/serve.png")
    expect(page.get_by_role("alert")).to_have_text("The file is a picture with no character card in it.")


def test_a_conversation_that_the_first_page_stored_opens(page):
    turn = {"asked": "hello", "persona": "i sail.", "replies": {"edu · U": {"text": "hi.", "contradicts": []}}}
    stored = {"format_version": 1, "persona": "i row.", "showsD": False, "turns": [turn]}
    page.evaluate("(stored) => localStorage.setItem('edu-dist conversation', stored)", json.dumps(stored))
    for _ in range(2):
        page.reload()
        assert replies(page) == ["hi.", ""] and page.get_by_label("Persona").input_value() == "i row."


def test_on_a_phone_it_fits_and_follows_the_answer(page):
    page.set_viewport_size({"width": 360, "height": 700})
    for text in ("hello", "x" * 60, "and?"):
        say(page, text)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    expect(page.locator(".reply").last).to_be_in_viewport()
    expect(page.get_by_role("button", name="Regenerate")).to_be_in_viewport()


def test_a_proxys_page_is_named_as_such(page):
    with page.route("**/completions", lambda route: route.fulfill(status=502, content_type="text/html", body="<h1>Oh")):
        say(page, "hello")
    expect(page.locator(".failed .note").first).to_contain_text("such as a proxy, answered 502")


def test_it_asks_for_the_key_and_shows_the_draft_its_verdict_and_the_substitute(browser_page, tmp_path, monkeypatch):
    draft = edu_dist.load(MODELS["<b>chat</b>"]).reply(["i sail."], ["hello"])
    page, may_search, texts = browser_page, threading.Event(), Generator.generate
    monkeypatch.setattr(Generator, "generate", lambda *arguments: (may_search.wait(60), texts(*arguments))[1])
    monkeypatch.setattr(
        Referee, "remarks", lambda _, cases: torch.eye(3)[[2 * (each.reply == draft) for each in cases]]
    )
    with serving({"chat": MODELS["<b>chat</b>"]}, STORED.with_name("referee"), "secret") as address:
        page.goto(address)
        for key, problem in [("ключ", "only Latin letters"), ("wrong", "missing or wrong"), ("secret", "")]:
            page.get_by_label("API key").fill(key)
            page.keyboard.press("Enter")
            expect(page.locator("#problem")).to_contain_text(problem)
        expect(page.get_by_role("button", name="Send")).to_be_enabled()
        page.get_by_label("Persona").fill("i sail.")
        page.get_by_label("Your message").fill("hello")
        page.keyboard.press("Enter")
        expect(page.locator(".contradicts .note")).to_have_text("Contradicts “i sail.” Looking for a substitute.")
        assert page.locator(".reply .text").text_content() == draft
        may_search.set()
        assert replies(page) != [draft] and page.locator(".draft s").text_content() == draft
        expect(page.locator(".note")).to_contain_text("A substitute, chosen by the judge.")
