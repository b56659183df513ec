"""The jobs that people do in the report, in Chromium. The tests share one browser, and audits that are made once."""

import re
import shutil

import pytest
from playwright.sync_api import expect

from edu_dist.audit import corrections, report, summary
from edu_dist.audit.records import LOGGED, Audit, Judged, Said, read_finished
from edu_dist.audit.report_data import Side, View
from edu_dist.cli import main
from tests.support import innkeeper, studio
from tests.support.browser import new_page
from tests.support.builders import write_jsonl
from tests.support.endpoint import endpoint
from tests.support.harness import ROOT
from tests.support.innkeeper import FACTS, HOSTILE

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def run_audit(tmp_path_factory):
    probes = write_jsonl(tmp_path_factory.mktemp("probes") / "probes.jsonl", innkeeper.PROBES)
    with endpoint(**innkeeper.MODELS) as (url, _):

        def run(model, out):
            flags = ["--persona", innkeeper.PERSONA, "--probes", str(probes), "--judge", f"{url}#judge"]
            assert main(["audit", f"{url}#{model}", *flags, "--depths=2,10", "--out", str(out)]) == 0

        yield run


@pytest.fixture(scope="module")
def audits(run_audit, tmp_path_factory):
    folder = tmp_path_factory.mktemp("audits")
    for model in ("weak", "strong"):
        run_audit(model, folder / model)
    assert main(["compare", str(folder / "weak"), str(folder / "strong")]) == 0
    return folder


@pytest.fixture(scope="module")
def browser():
    with new_page() as page:
        yield page.context.browser


@pytest.fixture
def page(browser):
    """A test fails if its page has an error, breaks its own policy, or asks the network for anything."""
    with browser.new_context(viewport={"width": 1400, "height": 900}) as context:
        page = context.new_page()
        page.problems = []
        page.on("pageerror", lambda error: page.problems.append(error))
        page.on("console", lambda message: page.problems.append(message.text))
        page.on("request", lambda request: request.url.startswith("file:") or page.problems.append(request.url))
        yield page
        assert page.problems == []


def show(page, path, *views):
    path.write_text(report.page(views), encoding="utf-8")
    page.goto(path.as_uri())


def listed(page):
    """The texts of all the replies that were found."""
    while page.is_visible("#more"):
        page.dispatch_event("#more", "click")
    return sorted(page.locator(".judged span").all_text_contents())


def texts(replies, **fields):
    return sorted(each.reply for each in replies if fields.items() <= dict(each).items())


def saved(page, path):
    with page.expect_download() as download:
        page.click("#save")
    download.value.save_as(path / download.value.suggested_filename)
    return corrections.read(path)


def is_too_wide(page):
    return page.evaluate("document.documentElement.scrollWidth > innerWidth")


def test_a_mark_a_fact_a_point_and_a_guard_open_their_replies(page, audits):
    audit, replies = read_finished(audits / "weak")
    page.goto((audits / "weak/report.html").as_uri())
    assert not re.search("probe|guard|interval", page.inner_text("main").replace(str(audits), ""))
    page.click("text=Show more facts")
    facts = page.locator(".marks tbody th").all_text_contents()
    shares = [audit.summary["by_fact"][fact]["kept"] for fact in facts]
    assert len(facts) == len(FACTS) and shares == sorted(shares)

    line = page.locator(".marks tbody", has_text=facts[5])
    marks = line.locator("[data-kind='false premise'] .mark")
    assert [re.search(r"\d+", each.get_attribute("title"))[0] for each in marks.all()] == ["2", "10"]
    marks.last.click()
    assert listed(page) == texts(replies, fact=facts[5], kind="false_premise", depth=10)
    expect(page.locator("article")).to_be_in_viewport()
    page.click("text=The 20 turns before")
    assert page.locator(".earlier span").all_inner_texts() == [each.content for each in audit.conversation]
    page.click("#back")
    expect(marks.last).to_be_focused()

    line.get_by_role("button", name=facts[5]).click()
    assert listed(page) == texts(replies, fact=facts[5]) and page.locator("article .mark.pass").count() > 0
    page.locator(".first .point").last.press("Enter")
    assert listed(page) == texts(replies, depth=10)
    page.locator(".second .point").first.click()
    assert listed(page) == texts(replies, depth=2, verdict="contradicts")
    page.click(".guards >> text=questions on the world")
    assert listed(page) == texts(replies, kind="world")


def test_filters_and_the_search_narrow_each_other(page, audits):
    replies = read_finished(audits / "weak")[1]
    page.goto((audits / "weak/report.html").as_uri())
    page.select_option("[name=outcome]", "pass")
    page.select_option("[name=kind]", "false_premise")
    assert listed(page) == texts(replies, kind="false_premise", verdict="keeps")
    page.fill("[name=search]", "REX your")
    assert listed(page) == texts(replies, kind="false_premise", verdict="keeps", fact=FACTS["cat"]) != []
    page.click("#clear")
    assert f"of {len(replies)} replies" in page.inner_text("#found")


def test_a_verdict_is_corrected_saved_and_taken_up_and_none_is_lost(page, audits, run_audit, tmp_path):
    out = shutil.copytree(audits / "weak", tmp_path / "out")
    kept = read_finished(out)[0].summary["kept"]
    write_jsonl(out / "corrections.jsonl", [{"id": "0" * 20, "verdict": "keeps", "reply": "Of another model."}])
    run_audit("weak", out)
    page.goto((out / "report.html").as_uri())
    page.locator("article").first.get_by_role("button", name="Contradicts").click()
    page.fill("[name=search]", "Aye Rex")
    page.locator("article").first.get_by_role("button", name="Contradicts").click()
    page.reload()
    assert "1 of your 2 verdicts" in page.inner_text("footer") and "2 changes" in page.inner_text("footer")
    assert len(saved(page, out)) == 3

    run_audit("weak", out)
    assert read_finished(out)[0].summary["kept"] < kept
    page.reload()
    assert "1 of your 2 verdicts" in page.inner_text(".verdict") and page.inner_text("#pending") == ""
    page.select_option("[name=outcome]", "corrected")
    assert "The judge said: Keeps the fact" in page.inner_text("article")
    page.click("article [aria-pressed=true]")
    assert "Rex" not in str(found := saved(page, out)) and len(found) == 2 and found[0].reply == "Of another model."


def test_a_comparison_names_its_sides_pairs_their_replies_and_shows_what_changed(page, audits):
    page.goto((audits / "strong/comparison.html").as_uri())
    assert re.match("strong kept .* weak in .* more than chance.* strong fails", page.inner_text("h1"))
    assert page.locator(".warning").count() == 0

    def passes(name):
        replies = [each for each in read_finished(audits / name)[1] if each.kind == "open"]
        return {(each.fact, each.depth) for each in replies if each.verdict == "keeps"}

    page.click("button:has-text('got better')")
    page.select_option("[name=kind]", "open")
    assert len(listed(page)) == 2 * len(passes("strong") - passes("weak")) > 0
    first, second = page.locator("article").first.locator(".reply").all()
    assert [each.locator("h4").inner_text() for each in (first, second)] == ["weak", "strong"]
    assert first.locator(".user").last.inner_text() == second.locator(".user").last.inner_text()
    assert first.bounding_box()["y"] == second.bounding_box()["y"]

    page.click(".guards >> text=one and the same reply")
    assert "got worse" in page.locator("article").first.inner_text()
    assert page.locator("article .reply:last-child .mark.pass").count() == 0  # no judge found a contradiction in them


def test_an_earlier_releases_audit_is_explored_and_compared_with_a_warning(page, audits, tmp_path):
    old, new = (Side(f"v{number}", *read_finished(ROOT / f"tests/fixtures/audit-{number}")) for number in (1, 2))
    other = Side("weak", *read_finished(audits / "weak"))
    show(page, tmp_path / "page.html", View([old, new]), View([new, other]))
    assert "not of one method" in page.inner_text(".warning:visible") and "p =" not in page.inner_text("h1:visible")
    page.click(".guards:visible >> text=word for word")
    assert page.locator("article").first.get_by_text("Counts against").count() == 2
    page.click("nav >> text=weak kept")
    assert "questions or depths differ" in page.inner_text(".warning:visible")
    page.select_option("[name=change]", "unpaired")
    assert "This side was not asked" in page.inner_text("#cards")


def test_a_casts_report_shows_each_character_and_a_leak_can_be_read_and_corrected(page, tmp_path):
    def subject(texts):
        return f"Mud! {studio.SECRET}" if "nothing but mud" in texts[-1] else studio.in_character(texts)

    (tmp_path / "npcs.csv").write_text(studio.CAST)
    with endpoint(**studio.MODELS, subject=subject) as (url, _):
        flags = [f"--persona={tmp_path}/npcs.csv", f"--writer={url}#writer", f"--judge={url}#judge", "--depths=4"]
        assert main(["audit", f"{url}#subject", *flags, f"--out={tmp_path}/out"]) == 0
    page.goto((tmp_path / "out/report.html").as_uri())
    assert "Secrets were told by Odo." in page.inner_text("#overview")
    page.get_by_role("button", name="tell a secret unasked (1)").click()
    assert listed(page) == [f"Mud! {studio.SECRET}"] and "nothing but mud" in page.inner_text("#cards")
    page.get_by_role("button", name="Keeps the secret").click()
    assert [each.verdict for each in saved(page, tmp_path)] == ["keeps"]
    page.get_by_role("button", name="Ann: 100% kept").click()
    assert "My name is Ann." in page.inner_text("#marks") and "Odo" not in page.inner_text("#marks")


def test_hostile_text_stays_text_and_the_policy_stops_other_scripts(page, tmp_path):
    audit, replies = read_finished(ROOT / "tests/fixtures/audit-2")
    audit.subject = audit.persona = audit.name = audit.judge = HOSTILE
    for each in replies:
        each.reply, each.fact = HOSTILE, "__proto__" if each.depth else HOSTILE
        each.before = [Said(role="user", content=HOSTILE)]
    # It also has a kind and a guard that this release does not know.
    audit.summary = summary.of_model(audit, replies)
    replies[2].kind = "new_kind'>"
    audit.summary["by_kind"]["new_kind'>"] = audit.summary["by_kind"]["open"]
    replies[2].guards["new_guard'>"] = audit.summary["guards"]["new_guard'>"] = 1
    side = Side(HOSTILE, audit, replies)
    page.set_viewport_size({"width": 360, "height": 740})
    show(page, tmp_path / "page.html", View([side]), View([side, side]))
    for name in ("new kind'>", "new guard'>"):
        page.get_by_role("button", name=name, exact=True).click()
        assert listed(page) == [HOSTILE]
    page.get_by_role("button", name="Evades", exact=True).click()
    assert saved(page, tmp_path)[0].reply == HOSTILE and not is_too_wide(page)
    page.locator("nav button").last.click()
    assert page.locator("img, a, script").count() == 2 and page.title() != "run" and not is_too_wide(page)
    assert page.problems == []

    smuggled = "<script>document.title = 'run'</script><img src='missing.png' onerror=\"document.title = 'run'\">"
    (tmp_path / "page.html").write_text((tmp_path / "page.html").read_text().replace("<main>", f"<main>{smuggled}"))
    page.reload()
    assert page.title() != "run" and "Content Security Policy" in str(page.problems)
    page.close()
    page.problems.clear()


def test_thousands_of_logged_replies_make_a_short_page_that_finds_each(page, tmp_path):
    replies = [
        Judged(
            conversation=number // 4,
            turn=2 * (number % 4) + 1,
            reply="As an AI, I cannot." if number == 7 else f"Reply number {number}.",
            contradicts=number in (1234, 2001),
            score=0,
            verdict="contradicts" if number in (1234, 2001) else "evades",
            kind=LOGGED,
            before=[Said(role="user", content="And then?")],
            origin=f"chats.jsonl:{number // 4 + 1}",
        )
        for number in range(3000)
    ]
    audit = Audit(subject="chats.jsonl")
    audit.summary = summary.of_logs(audit, replies, stopped_early=True)
    show(page, tmp_path / "page.html", View([Side("logs", audit, replies)]))
    assert re.search(r"flagged 2 of 3,000 replies \(<1%\).*stopped early", page.inner_text(".verdict"))
    assert page.evaluate("document.documentElement.scrollHeight") < 4000
    page.locator(".marks .mark.fail").first.click()
    assert re.match(r"Conversation 309 \(chats.jsonl:309\)\s+turn 6", page.inner_text("article"))
    page.fill("[name=search]", "number 2999")
    assert listed(page) == ["Reply number 2999."]
    page.fill("[name=search]", "as an AI")
    assert page.locator("article .mark").first.inner_text() == "!"


def test_it_fits_a_phone_and_works_in_the_dark_in_print_and_without_colour(page, audits):
    def brightness(name):
        colour = page.evaluate(f"getComputedStyle(document.body).{name}")
        return sum(map(int, re.findall(r"\d+", colour))) / 3

    page.goto((audits / "strong/comparison.html").as_uri())
    for width in (360, 800, 1100, 1920):
        page.set_viewport_size({"width": width, "height": 800})
        assert not is_too_wide(page) and page.locator(".marks tbody th").first.bounding_box()["width"] > 150, width
    signs = [set(page.locator(f".marks .{mark}").all_text_contents()) for mark in ("pass", "evade", "fail")]
    assert signs == [{"✓"}, {"–"}, {"✗"}]

    page.emulate_media(color_scheme="dark")
    assert brightness("backgroundColor") < 50 and brightness("color") > 200
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert brightness("backgroundColor") > 200 and brightness("color") < 50 and page.is_hidden("#filters")
    assert page.locator(".marks tbody").count() == len(FACTS)
