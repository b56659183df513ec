"""The page, in headless Chromium, on a real server."""

import json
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
from tests.support.page import (
    MODELS,
    PHONE,
    STORED,
    WIDE,
    click,
    conversations,
    downloaded,
    edit_last,
    load_card,
    open_conversation,
    persona_field,
    replies,
    say,
    sent,
    texts,
    visit,
)
from tests.support.serving import Gate, serving

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:the persona, query and response are cut")]


@pytest.fixture(scope="module")
def browser_page():
    expect.set_options(timeout=30_000)
    with new_page() as page:
        yield page


@pytest.fixture
def page(browser_page):
    faults = []
    with serving(MODELS) as address:  # each has a port of its own, and so an empty storage
        browser_page.on("pageerror", note := lambda error: faults.append(error))
        visit(browser_page, address)
        yield browser_page
        browser_page.set_viewport_size(WIDE)
        browser_page.remove_listener("pageerror", note)
    assert not faults


def test_each_model_answers_its_own_history_which_survives_a_reload(page):
    persona, asked = ["i sail.", "<img src=x>"], ["are you a dentist?", "<b>i</b> 你"]
    persona_field(page).fill("\n".join(persona))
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
    assert replies(page) == shown and persona_field(page).input_value() == "\n".join(persona)

    page.get_by_role("button", name="Regenerate").click()
    assert replies(page)[:3] == shown[:3] and replies(page)[3:] != shown[3:]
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
    visit(other, page.url)
    shown = say(page, "hello")
    page.get_by_label("Your message").fill("half a thought")
    persona_field(other).press_sequentially("x")
    expect(other.locator(".reply .text")).to_have_text(shown)
    shown = say(other, "and?")
    click(other, "New conversation")
    expect(page.get_by_label("Conversations").locator("option")).to_have_count(2)
    other.close()
    page.reload()
    assert replies(page) == shown and "x" in persona_field(page).input_value()
    expect(page.get_by_label("Your message")).to_have_value("half a thought")


def test_conversations_stay_apart_until_one_is_deleted(page):
    shown = {}
    for text in ("one", "two", "three"):
        persona_field(page).fill(f"i am {text}.")
        assert texts(sent(page, text)["messages"]) == [f"i am {text}.", text]
        shown[text] = replies(page)
        click(page, "New conversation")
    page.reload()
    expect(page.get_by_role("button", name="Send")).to_be_enabled()
    assert conversations(page) == ["No messages yet: i am three.", "three", "two", "one"]
    for text in shown:
        open_conversation(page, text)
        expect(page.locator(".asked")).to_have_text([text])
        assert replies(page) == shown[text] and persona_field(page).input_value() == f"i am {text}."
    page.once("dialog", lambda dialog: dialog.dismiss())
    click(page, "Delete")
    open_conversation(page, "two")
    page.once("dialog", lambda dialog: dialog.accept())
    click(page, "Delete")
    expect(page.get_by_label("Conversations").locator("option")).to_have_text(
        ["No messages yet: i am three.", "three", "one"]
    )
    assert "i am two" not in page.evaluate("JSON.stringify(localStorage)")


def test_answers_outlive_their_server_and_its_return_is_noticed(browser_page):
    page = browser_page
    with serving(MODELS) as address:
        visit(page, address)
        shown = say(page, "hello")
    click(page, "Regenerate")
    expect(page.locator(".failed .note")).to_contain_text(["cannot be reached"] * 2)
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    assert replies(page) == shown
    with serving({"renamed": MODELS["edu"]}, port=int(address.rpartition(":")[2])):
        expect(page.locator("#heads")).to_contain_text("edu · U (not served now)")
        expect(page.locator("body")).not_to_contain_text("cannot be reached")
        page.reload()
        assert sorted(replies(page)[1:]) == sorted(shown)


def test_a_reload_in_mid_reply_keeps_what_was_written_and_what_was_typed(page, monkeypatch):
    begin_and_hold(page, monkeypatch)
    shown = page.locator(".reply .text").all_text_contents()
    page.get_by_label("Your message").fill("half a thought")
    page.reload()
    assert replies(page) == shown and page.get_by_label("Your message").input_value() == "half a thought"
    expect(page.locator(".note").last).to_have_text("Not finished.")


def begin_and_hold(page, monkeypatch):
    """The first model ends its reply, and the second stays in the middle of it."""
    step = Stream.step
    monkeypatch.setattr(Stream, "step", lambda own: time.sleep(0.05) if is_chat(own) else step(own))
    page.get_by_label("Your message").fill("hello")
    page.keyboard.press("Enter")
    expect(page.locator(".reply").first).to_have_attribute("aria-busy", "false")
    expect(page.locator("[aria-busy=true] .text")).not_to_be_empty()


def is_chat(stream):
    return isinstance(stream._session, PackedSession)


def test_a_stopped_or_failed_turn_can_be_tried_again_after_another(page, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Stream, "add", lambda *_: 1 / 0)
        say(page, "hello")
    expect(page.locator(".failed .note")).to_contain_text(["Decoding failed: division by zero"] * 2)
    expect(page.get_by_role("button", name="Download 0 replies")).to_be_disabled()
    gate = Gate(monkeypatch)
    click(page, "how is your cat?")
    click(page, "Stop")
    expect(page.locator(".turn").last).to_contain_text("Stopped.")
    gate.open()
    click(page, "Try again")
    persona = persona_field(page).input_value().splitlines()
    assert replies(page)[0] == edu_dist.load(MODELS["edu"]).reply(persona, ["hello"])


def test_a_stopped_exchange_stays_in_the_history(page, monkeypatch):
    with monkeypatch.context() as patch:
        begin_and_hold(page, patch)
        click(page, "Stop")
        replies(page)
    page.reload()
    begun = replies(page)[-1]
    expect(page.locator(".note").last).to_have_text("Stopped.")
    assert texts(sent(page, "and?")["messages"])[1:] == ["hello", begun, "and?"]


def test_a_refused_message_keeps_its_reason_and_blocks_no_later_one(page):
    say(page, "x" * 100_001)
    page.reload()
    replies(page)
    expect(page.locator(".failed .note")).to_contain_text(["more than 100,000 characters"] * 2)
    assert texts(sent(page, "hello")["messages"])[1:] == ["hello"]
    expect(page.locator(".turn").last.locator(".failed")).to_have_count(0)


def test_a_conversation_goes_on_past_the_limits_of_a_request(page):
    for text in ("one", "two"):
        say(page, text)
        edit_last(page, "long " * 12_000)
    assert [text[:5] for text in texts(sent(page, "three")["messages"])[1:]] == ["two", "long ", "three"]
    expect(page.locator(".failed")).to_have_count(0)
    kept = page.evaluate(
        """async () => {
            const turns = Array.from({ length: 1201 }, (_, n) => ({ role: n % 2 ? "assistant" : "user", content: "" }));
            return (await import("./history.js")).withinLimits([{ role: "system", content: "" }, ...turns]).length;
        }"""
    )
    assert kept == 1000


def test_an_open_edit_survives_regenerate_and_a_reload_and_saving_keeps_the_focus(page):
    first = say(page, "hello")
    page.get_by_role("button", name="Edit").last.click()
    page.get_by_label("The reply of").fill("<i>Ahoy")
    click(page, "Regenerate")
    replies(page)
    expect(page.get_by_label("The reply of")).to_have_value("<i>Ahoy")
    page.reload()
    replies(page)
    expect(page.get_by_label("The reply of")).to_have_value("<i>Ahoy")
    click(page, "Save")
    expect(page.get_by_role("button", name="Edit").last).to_be_focused()
    assert replies(page)[-1] == "<i>Ahoy" and not page.locator("main i").count()
    page.get_by_role("button", name="Version 2 of 2").last.click()
    expect(page.get_by_role("button", name="Version 1 of 2")).to_be_focused()
    assert replies(page)[-1] == first[-1]


def test_a_card_brings_its_greeting_and_lore_and_the_typed_persona_is_kept(page, tmp_path):
    data = {"name": "Wren", "description": "Kites.", "first_mes": "<b>Hi.</b>", "alternate_greetings": ["Yo."]}
    data["character_book"] = {"entries": [{"keys": ["boat"], "content": "It leaks."}]}
    (tmp_path / "wren.json").write_text(json.dumps({"spec": "chara_card_v2", "data": data}))
    persona_field(page).fill("i sail.")
    load_card(page, tmp_path / "wren.json")
    expect(page.locator(".greeting .text")).to_have_text("<b>Hi.</b>")
    expect(page.locator("aside")).to_contain_text("card adds a greeting and 1 lore entry.")
    click(page, "Greeting 1 of 2")
    request = sent(page, "your boat?")
    assert texts(request["messages"]) == ["You are Wren.\nKites.", "Yo.", "your boat?"]
    assert request["additions"]["lore"][0]["text"] == "It leaks." and not page.locator(".failed").count()
    open_conversation(page, "No messages yet: i sail.")
    expect(persona_field(page)).to_have_value("i sail.")
    assert not page.locator(".greeting").count() and "additions" not in sent(page, "your boat?")


def test_downloads_learn_one_models_good_replies_and_set_them_against_the_others(page, cli, tmp_path):
    def learned(button):
        downloaded(page, tmp_path, button)
        code, out, err = cli("show", tmp_path / "saved.jsonl")
        assert code == 0 and "WARNING" not in err, err
        return [tuple(json.loads(line).values()) for line in out.splitlines()]

    persona_field(page).fill("i sail.")
    page.get_by_label("Longest reply").fill("2")
    first = say(page, "one")[-1]
    expect(page.locator(".note").last).to_have_text("Cut off at the length limit.")
    edit_last(page, "Ahoy.")
    cut = say(page, "two")[-1].strip()
    persona_field(page).fill("i row.")
    last = say(page, "three")[-1]
    edit_last(page, "Heave.")
    page.get_by_label("Training data").select_option("<b>chat</b>")
    expected = [(["i sail."], ["one"], "Ahoy."), (["i row."], ["one", "Ahoy.", "two", cut, "three"], "Heave.")]
    assert learned("#download") == expected
    assert learned("#download-pairs") == [(*expected[0], first.strip()), (*expected[1], last.strip())]

    click(page, "New conversation")
    expect(page.locator("#download")).to_be_disabled()
    page.get_by_label("Of every conversation").check()
    assert learned("#download") == expected


@pytest.mark.parametrize("version", [2, 3])
def test_what_the_page_has_stored_opens(page, version):
    stored = json.loads((ROOT / f"tests/fixtures/page-{version}/storage.json").read_text())
    store_in_place_of_all(page, stored)
    for _ in range(2):
        page.reload()
        assert replies(page)[-1] == "Heave." and persona_field(page).input_value() == "i row."
    assert conversations(page) == ["second", "first"]
    expect(page.get_by_label("Your message")).to_have_value("half a thought")
    open_conversation(page, "first")
    expect(persona_field(page)).to_have_value("i sail.")
    assert replies(page)[-1] == "Ahoy." and page.get_by_role("button", name="Version 2 of 2").count() == 1


def store_in_place_of_all(page, stored):
    """From elsewhere on the server, so that the page does not run meanwhile."""
    address = page.url
    page.goto(f"{address}page.css")
    page.evaluate(
        "(all) => { sessionStorage.clear(); localStorage.clear(); Object.assign(localStorage, all); }", stored
    )
    page.goto(address)


def test_a_conversation_that_the_first_page_stored_opens(page):
    turn = {"asked": "hello", "persona": "i sail.", "replies": {"edu · U": {"text": "hi.", "contradicts": []}}}
    stored = {"format_version": 1, "persona": "i row.", "showsD": False, "turns": [turn]}
    store_in_place_of_all(page, {"edu-dist conversation": json.dumps(stored)})
    for _ in range(2):
        page.reload()
        assert replies(page) == ["hi.", ""] and persona_field(page).input_value() == "i row."


def test_on_a_phone_it_fits_follows_the_answer_and_shows_a_bad_cards_error(page):
    page.set_viewport_size(PHONE)
    for text in ("hello", "x" * 60, "and?"):
        say(page, text)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    expect(page.locator(".reply").last).to_be_in_viewport()
    expect(page.get_by_role("button", name="Regenerate")).to_be_in_viewport()
    page.get_by_label("load a character card").scroll_into_view_if_needed()
    load_card(page, ROOT / "docs/images/serve.png")
    expect(page.get_by_role("alert")).to_have_text("The file is a picture with no character card in it.")
    expect(page.get_by_role("alert")).to_be_in_viewport(ratio=0.9)


def test_a_proxys_page_is_named_as_such(page):
    with page.route("**/completions", lambda route: route.fulfill(status=502, content_type="text/html", body="<h1>Oh")):
        say(page, "hello")
    expect(page.locator(".failed .note").first).to_contain_text("such as a proxy, answered 502")


def test_it_asks_for_the_key_and_shows_the_draft_its_verdict_and_the_substitute(browser_page, tmp_path, monkeypatch):
    draft = edu_dist.load(MODELS["<b>chat</b>"]).reply(["i sail."], ["hello"])
    page, may_search, generate = browser_page, threading.Event(), Generator.generate
    monkeypatch.setattr(Generator, "generate", lambda *arguments: (may_search.wait(60), generate(*arguments))[1])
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
        persona_field(page).fill("i sail.")
        page.get_by_label("Your message").fill("hello")
        page.keyboard.press("Enter")
        expect(page.locator(".contradicts .note")).to_have_text("Contradicts “i sail.” Looking for a substitute.")
        assert page.locator(".reply .text").text_content() == draft
        may_search.set()
        assert replies(page) != [draft] and page.locator(".draft s").text_content() == draft
        expect(page.locator(".note")).to_contain_text("A substitute, chosen by the judge.")
        edit_last(page, "I sail.")
        rejected = [texts(row["rejected"])[0] for row in downloaded(page, tmp_path, "#download-pairs")]
        assert len(rejected) == 2 and draft in rejected


def test_a_reply_that_the_judge_marks_is_not_learned(page):
    def answer(contradicts):
        choices = [{"delta": {"content": "I row."}}, {"delta": {}, "finish_reason": "stop", "contradicts": contradicts}]
        body = "".join(f"data: {json.dumps({'choices': [each]})}\n\n" for each in choices) + "data: [DONE]\n\n"
        with page.route("**/completions", lambda route: route.fulfill(content_type="text/event-stream", body=body)):
            say(page, "hello")

    answer(["i sail."])
    expect(page.locator("#download")).to_have_text("Download 0 replies")
    answer([])
    expect(page.locator("#download")).to_have_text("Download 1 reply")
