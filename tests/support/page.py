"""Using the page of `serve` in a browser."""

import json

from playwright.sync_api import expect

from tests.support.harness import ROOT

STORED = ROOT / "tests/fixtures/format-3/models"
MODELS = {"edu": STORED / "edu", "<b>chat</b>": STORED / "chat"}
WIDE, PHONE = {"width": 1400, "height": 900}, {"width": 360, "height": 700}


def visit(page, address):
    page.goto(address)
    expect(page.get_by_role("button", name="Send")).to_be_enabled()


def say(page, text):
    page.get_by_label("Your message").fill(text)
    page.keyboard.press("Enter")
    return replies(page)


def replies(page):
    expect(page.get_by_role("button", name="Regenerate")).to_be_enabled()
    return page.locator(".reply .text").all_text_contents()


def click(page, name):
    page.get_by_role("button", name=name).first.click()


def edit_last(page, text):
    page.get_by_role("button", name="Edit").last.click()
    page.get_by_label("The reply of").fill(text)
    click(page, "Save")


def persona_field(page):
    return page.get_by_role("textbox", name="Persona")


def load_card(page, path):
    page.get_by_label("load a character card").set_input_files(path)


def conversations(page):
    return page.get_by_label("Conversations").locator("option").all_text_contents()


def open_conversation(page, title):
    page.get_by_label("Conversations").select_option(label=title)


def downloaded(page, folder, button="#download"):
    with page.expect_download() as download:
        page.locator(button).click()
    download.value.save_as(folder / "saved.jsonl")
    return list(map(json.loads, (folder / "saved.jsonl").read_text().splitlines()))


def sent(page, text):
    """The request of the last model for this message."""
    # The browser does not show a Blob's content to whoever watches its requests, so the page's own fetch is wrapped.
    page.evaluate(
        """() => {
            window.plainFetch ??= fetch;
            window.bodies = [];
            window.fetch = (url, options) => (bodies.push(options.body), plainFetch(url, options));
        }"""
    )
    say(page, text)
    bodies = page.evaluate("Promise.all(bodies.filter(Boolean).map((body) => body.text()))")
    return json.loads(bodies[-1])


def texts(messages):
    return [message["content"] for message in messages]
