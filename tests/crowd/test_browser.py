"""The pages in Chromium, as annotators and owners use them."""

import re

import pytest
from browsers import chromium, needs_chromium
from campaigns import Annotator, import_rows, item_in, make_campaign, passed, serving
from playwright.sync_api import expect
from servers import https_proxy

from ray_relex.crowd import people
from ray_relex.crowd.exchange import vote_rows
from ray_relex.crowd.status import status
from ray_relex.data.labels import Labels

pytestmark = [pytest.mark.acceptance_crowd, needs_chromium]
PHONE = {"viewport": {"width": 360, "height": 640}, "has_touch": True, "is_mobile": True}


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def page(browser):
    """On a phone. It must raise no error, and break no rule of the content security policy."""
    problems = []
    with browser.new_context(**PHONE, ignore_https_errors=True, permissions=["clipboard-read"]) as context:
        context.on("weberror", lambda error: problems.append(error.error))
        context.on("console", lambda message: "status of 4" in message.text or problems.append(message.text))
        yield context.new_page()
    assert problems == []


def press(page, key, heading):
    with page.expect_navigation():
        page.keyboard.press(key)
    expect(page.locator("h1")).to_have_text(heading)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def key_for(page, off_by=0):
    return "12n"[(item_in(page.inner_text(".sentence")) + off_by) % 3]


def click(page, name):
    with page.expect_navigation():
        page.get_by_role("button", name=name, exact=True).first.click()


def test_an_annotator_goes_from_link_to_votes_behind_an_https_proxy(page, tmp_path):
    store = make_campaign(tmp_path, questions=2, check_share=0)
    with serving(store) as address, https_proxy(int(address.rpartition(":")[2]), tmp_path) as proxy:
        page.goto(owner := f"{proxy}/owner/{people.owner_token(store)}")
        page.get_by_label("Name").fill("<i>Zoë</i>")
        click(page, "Invite")
        page.get_by_role("button", name="Copy").click()
        expect(page.get_by_role("button", name="Copied")).to_be_visible()
        link = page.evaluate("navigator.clipboard.readText()")
        assert link == f"{proxy}/a/{people.tokens(store)['<i>Zoë</i>']}"
        page.goto(link)
        expect(page.locator("header")).to_contain_text("<i>Zoë</i>")
        press(page, "Enter", "Worked examples")
        expect(page.locator(".cards")).to_contain_text("No relation")
        click(page, "Dispute")
        expect(page.get_by_role("status")).to_contain_text("Your dispute is noted")
        press(page, "Enter", "Quiz")
        expect(page.locator("main")).to_contain_text("Question 1 of 2 · 0 right · Attempt 1 of 3")
        press(page, key_for(page, off_by=1), "Not quite")
        expect(page.locator(".right")).to_contain_text(re.compile("Ada (started|runs|did neither to) Acme"))
        press(page, "d", "Quiz")
        expect(page.get_by_role("status")).to_contain_text("Your dispute is noted")
        press(page, key_for(page), "Not passed")
        press(page, "Enter", "Quiz")
        expect(page.locator("main")).to_contain_text("Attempt 2 of 3")
        press(page, key_for(page), "Quiz")
        press(page, key_for(page), "Annotate")
        first = key_for(page)
        press(page, key_for(page, off_by=1), "Annotate")
        press(page, "u", "Annotate")
        press(page, first, "Annotate")
        press(page, "s", "Annotate")
        assert page.url == link
        page.goto(owner)
        expect(page.locator("tr", has_text="Zoë")).to_contain_text("passed")
    assert [row["label"] for row in vote_rows(store)] == [store.facts.labels.names["12n".index(first)], "not_sure"]


def test_a_double_tap_answers_once(page, tmp_path):
    """The next page's clock is stopped at 0.35 s for the second tap, so the machine's speed has no say."""
    store = make_campaign(tmp_path, questions=1, check_share=0)
    (annotator,) = passed(store, "a")
    annotator.answer()
    with serving(store) as address:
        page.goto(f"{address}/a/{annotator.token}")
        choice, clock = page.get_by_role("button", name="founded"), page.context.new_cdp_session(page)
        choice.tap(trial=True)
        clock.send("Animation.enable")
        clock.send("Animation.setPlaybackRate", {"playbackRate": 0})
        with page.expect_navigation():
            choice.tap()
        page.evaluate("document.getAnimations().forEach((animation) => { animation.currentTime = 350; })")
        page.evaluate("addEventListener('click', (event) => { window.tapped = event.target.tagName; })")
        box = choice.bounding_box()
        page.touchscreen.tap(box["x"] + 20, box["y"] + 20)
        assert (page.wait_for_function("window.tapped").json_value(), len(list(vote_rows(store)))) == ("MAIN", 2)
        page.evaluate("document.getAnimations().forEach((animation) => animation.finish())")
        with page.expect_navigation():
            page.touchscreen.tap(box["x"] + 20, box["y"] + 20)
    assert len(list(vote_rows(store))) == 3


@pytest.mark.parametrize("words", ["And so on. " * 8, "And so on. " * 150], ids=["short", "long"])
def test_every_choice_is_on_a_phones_screen(page, tmp_path, words):
    names = ("founded", "leads", "none", *(f"organisation_is_based_in_{n}" for n in range(7)))
    definitions = ["HEAD stands in some long and carefully worded relation to TAIL."] * 10
    model = [[0.6 + n / 1e3 if label == n % 3 else 0.01 for label in range(10)] for n in range(90)]
    store = make_campaign(tmp_path, 0, model, Labels(names, ("none",)), definitions, words, questions=1)
    with serving(store) as address:
        page.goto(f"{address}/a/{passed(store, 'a' * 100)[0].token}")
        choices = page.locator(".choices button").all()
        assert len(choices) == 11
        for choice in choices:
            expect(choice).to_be_in_viewport(ratio=0.99)
        page.locator(".sentence mark").last.tap(trial=True)  # The choices do not keep it covered.
        assert min(choice.bounding_box()["height"] for choice in choices) >= 40
        page.get_by_label("Show what each choice means").check()
        expect(choices[0].get_by_text("carefully worded")).to_be_visible()


def test_a_stale_tab_and_a_bad_form_are_explained(page, tmp_path):
    store = make_campaign(tmp_path, questions=1, check_share=0)
    (annotator,) = passed(store, "a")
    with serving(store) as address:
        page.goto(f"{address}/a/{annotator.token}")
        annotator.answer()
        press(page, key_for(page, off_by=1), "Annotate")
        expect(page.get_by_role("status")).to_contain_text("was not saved")
        annotator.answer()
        press(page, key_for(page), "Annotate")  # The same answer is there already.
        expect(page.get_by_role("status")).to_have_count(0)
        page.evaluate("document.querySelector('.choices input').value = 'one'")
        press(page, "1", "Sorry")
        expect(page.locator("main")).to_contain_text("nothing was changed")
        page.get_by_role("link", name="Go back").click()
        expect(page.locator("h1")).to_have_text("Annotate")
    assert len(list(vote_rows(store))) == 2


def test_the_quiz_counts_its_own_questions_and_the_end_is_clear_to_all(page, tmp_path):
    store = make_campaign(tmp_path, size=9, random_share=0, check_share=0)
    with serving(store) as address:
        page.goto(f"{address}/a/{Annotator(store, 'a').token}")
        import_rows(store, [(item, "a", item) for item in range(2)])
        for number in (1, 2, 3):
            expect(page.locator("main")).to_contain_text(f"Question {number} of 3")
            press(page, key_for(page), "Quiz" if number < 3 else "Annotate")
        press(page, key_for(page), "All done")
        page.goto(f"{address}/owner/{people.owner_token(store)}")
        expect(page.locator(".notice")).to_contain_text("Done: every item has a vote")


def test_the_owner_confirms_a_revocation_and_its_holder_is_told(page, tmp_path):
    store = make_campaign(tmp_path)
    token, asked = people.invite(store, 'O\'Neil "<b>"'), []
    with serving(store) as address:
        page.goto(f"{address}/owner/{people.owner_token(store)}")
        page.once("dialog", lambda dialog: (asked.append(dialog.message), dialog.dismiss()))
        page.get_by_role("button", name="Revoke").click()
        assert 'O\'Neil "<b>"' in asked[0]
        page.reload()
        assert list(people.tokens(store).values()) == [token]
        page.once("dialog", lambda dialog: dialog.accept())
        click(page, "Revoke")
        page.goto(f"{address}/a/{token}")
        expect(page.locator("main")).to_contain_text("has revoked this link")
        people.invite(store, 'O\'Neil "<b>"')
        page.reload()
        expect(page.locator("main")).to_contain_text("replaced by a newer one")


def test_the_owner_takes_votes_back_and_restores_them_in_a_table_that_survives_long_names(page, tmp_path):
    store = make_campaign(tmp_path, questions=1, check_share=0.3)
    passed(store, "W" * 100)[0].answer(10)
    own = status(store)["votes"]
    import_rows(store, [(item, "elsewhere " * 10, item) for item in range(20)])
    with serving(store) as address:
        page.goto(f"{address}/owner/{people.owner_token(store)}")
        for width in (1280, 880, 360):
            page.set_viewport_size({"width": width, "height": 640})
            boxes = [part.bounding_box() for part in page.locator("button, td:visible").all()]
            assert max(box["x"] + box["width"] for box in boxes) <= width
        for button, votes in (("Exclude", 20), ("Undo", 0), ("Include", own), ("Redo", own + 20)):
            click(page, button)
            expect(page.locator("table").first.locator("td").first).to_have_text(str(votes))
