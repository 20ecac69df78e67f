"""What needs all the posts, or a server to write to: `explore` in Chromium."""

import re

import pytest
import requests
from playwright.sync_api import expect

from support.pages import chart_point, downloaded_rows, number, settled, tile, view_of
from support.study import COPIES, TOKEN


@pytest.fixture
def own_topic(explore, request):
    """Makes a topic for this test alone."""
    url = f"{explore.url}/api/topics/{request.node.name[5:25]}"

    def make(query):
        return requests.put(url, json={"query": query}, timeout=30).json()["name"]

    yield make
    requests.delete(url, timeout=30)


def found(page):
    return number(settled(page).locator(".results h2"))


def test_every_count_opens_exactly_its_posts(explored, visit):
    page = settled(visit(explored, {"topic": "plinvek", "range": "7d"}))
    links = [(tile(page, "Posts").get_by_role("link"),) * 2]
    links.append(
        (tile(page, "Negative").locator(".remark").first, tile(page, "Negative").get_by_role("link"))
    )
    for card in page.locator(".entries").all():
        links.append((card.locator(".count").first, card.locator(".entry").first))
    assert len(links) == 7
    for count, link in links:
        wanted = number(count)
        link.click()
        assert found(page) == wanted, page.url
        page.go_back()

    page.mouse.move(*chart_point(page, 0.5))
    in_bar = int(re.search(r"(\d+) posts", page.locator(".readout").inner_text())[1])
    page.mouse.click(*chart_point(page, 0.5))
    settled(page).get_by_role("link", name="search and export").click()
    assert found(page) == in_bar


def test_posts_are_searched_filtered_sorted_paged_and_exported(explored, visit, explore):
    page = visit(explored, {"topic": "zorvex", "view": "posts"}, server_may_refuse=True)
    search = page.get_by_label("Search the posts")
    search.fill("outage OR OR")
    expect(page.locator(".query-problem mark")).to_have_text("O")
    search.fill("outage")
    page.get_by_label("Order of posts").select_option("-engagement")
    total = found(page)
    assert total == explore.json("/api/posts", q="zorvex outage")["total"]
    expect(page.locator(".post").first.locator(".text b", has_text="outage")).to_be_visible()
    expect(page.locator(".post mark.negative").first).to_be_visible()

    page.get_by_role("button", name="Show more").click()
    expect(page.locator(".post")).to_have_count(100)
    assert len(set(page.locator(".post").evaluate_all("all => all.map(post => post.dataset.key)"))) == 100
    reactions = [
        int(count.replace(",", ""))
        for count in re.findall(r"([\d,]+) reaction", page.locator(".posts").inner_text())
    ]
    assert reactions == sorted(reactions, reverse=True) != []

    page.get_by_role("link", name="region: north").first.click()
    search.fill("outage")
    expect(page.locator(".chip")).to_contain_text("region: north")
    expect(page.locator(".heading .remark")).to_have_text("“outage” · region: north")  # For paper.
    northern = found(page)
    assert 0 < northern < total
    assert len(downloaded_rows(page)) == northern


def test_a_switch_counts_copies_once_everywhere(explored, visit):
    page = settled(visit(explored, {"topic": "plinvek"}))
    every = number(tile(page, "Posts").locator(".figure"))
    expect(page.locator(".breakdown header")).to_contain_text(
        re.compile(r"With copies counted once: −0\.\d\d")
    )
    page.get_by_role("link", name=f"{COPIES} copies").click()
    assert found(page) == COPIES
    page.go_back()

    page.get_by_role("switch", name="Count copies once").click()
    once = number(tile(settled(page), "Posts").locator(".figure"))
    assert every - once == pytest.approx(COPIES - 1, abs=3)
    assert sum(int(row["posts"]) for row in downloaded_rows(page, "CSV")) == once
    tile(page, "Posts").get_by_role("link").click()
    assert found(page) == once


def test_a_comparison_is_split_by_a_kept_field(explored, visit):
    page = visit(explored, {"topic": "zorvex", "compare": "plinvek"})
    page.get_by_label("Split the comparison").select_option("region")
    link = page.locator(".split tr", has_text="south").get_by_role("link").last
    wanted = number(link)
    rows = downloaded_rows(page)
    assert [int(row["posts"]) for row in rows if (row["topic"], row["value"]) == ("plinvek", "south")] == [
        wanted
    ]
    link.click()
    expect(page.locator("h1")).to_have_text("Posts of plinvek")
    assert found(page) == wanted


def test_a_topic_is_made_with_a_preview_renamed_and_deleted(explored, visit, explore):
    page = visit(explored, server_may_refuse=True)
    page.get_by_role("link", name="New topic").click()
    query, save = page.get_by_label("Query"), page.get_by_role("button", name="Save")
    query.fill("😡 fees) zorvex")
    expect(page.locator(".query-problem mark")).to_have_text(")")
    expect(save).to_be_disabled()

    query.fill('zorvex "hidden fees"')
    total = explore.json("/api/posts", q='zorvex "hidden fees"')["total"]
    expect(tile(page, "Matches").locator(".figure")).to_have_text(f"{total:,} posts")
    expect(page.locator(".preview .post").first).to_contain_text("hidden fees")
    expect(page.locator(".preview .sparkline")).to_be_visible()
    page.get_by_label("Name").fill("plinvek")
    expect(save).to_be_disabled()
    page.get_by_label("Name").fill("fees/50%")
    save.click()
    expect(tile(page, "Posts").locator(".figure")).to_have_text(f"{total:,}")

    page.get_by_role("link", name="Edit").click()
    page.get_by_label("Name").fill("charges")
    save.click()
    expect(page.locator("h1")).to_have_text("charges")
    page.get_by_role("link", name="Edit").click()
    page.get_by_role("button", name="Delete the topic").click()
    expect(page.locator("#row-zorvex")).to_be_visible()
    assert not {"charges", "fees/50%"} & explore.json("/api/summary")["topics"].keys()


def test_one_click_leaves_out_an_author_and_one_undoes_it(explored, visit, own_topic):
    page = settled(visit(explored, {"topic": own_topic("plinvek OR megamart")}))
    posts = tile(page, "Posts").locator(".figure")
    every = int(number(posts))
    page.get_by_role("link", name="promobot").first.hover()
    page.get_by_role("button", name="Leave out promobot").click()
    expect(posts).to_have_text(f"{every - COPIES:,}")
    expect(page.locator("#topic code")).to_contain_text(re.compile(r"\(plinvek OR megamart\) NOT author:"))
    page.locator("#toast").get_by_role("button", name="Undo").click()
    expect(posts).to_have_text(f"{every:,}")


def test_a_corrected_label_changes_the_counts_and_is_downloaded_and_undone(explored, visit, own_topic):
    page = settled(visit(explored, {"topic": own_topic("quillo outage")}))
    negatives = tile(page, "Negative").locator(".remark").first
    before = int(number(negatives))
    post = page.locator("#examples .post").first
    text = post.locator(".text").inner_text()
    post.get_by_text("Relabel").click()
    post.get_by_role("button", name="Positive").click()
    expect(post).to_contain_text("Corrected by a person from negative")
    expect(negatives).to_have_text(f"{before - 1} posts")
    assert (text, "positive") in [
        (row["text"], row["label"]) for row in downloaded_rows(page, "People's labels (CSV)")
    ]
    post.get_by_role("button", name="Undo the correction").click()
    expect(negatives).to_have_text(f"{before} posts")


def test_a_check_by_keyboard_corrects_the_net_sentiment(explored, visit, own_topic, explore):
    """The person here finds every post negative, and the model nearly none."""
    name = own_topic("wonderful target:*")
    page = visit(explored, {"topic": name})
    expect(tile(page, "Net sentiment")).to_contain_text("sampling alone")
    page.get_by_role("link", name="Check this topic").click()
    asked = page.locator(".asked .text")
    first = asked.inner_text()
    assert page.locator(".check :is(mark, .label)").count() == 0
    page.keyboard.press("3")
    expect(asked).not_to_have_text(first)
    page.keyboard.press("u")
    expect(asked).to_have_text(first)

    needed = explore.json("/api/check", topic=name)["needed"]
    for _ in range(needed):
        text = asked.inner_text()
        page.keyboard.press("1")
        expect(asked).not_to_have_text(text)
    expect(page.locator(".tally")).to_contain_text(f"{needed} posts labelled")
    assert number(tile(page, "Corrected").locator(".figure")) < -0.8
    page.locator(".back").click()
    expect(tile(page, "Checked by a person")).to_contain_text("with the model's error")
    assert number(tile(page, "Net sentiment").locator(".figure")) > 0.8


def test_a_slow_question_holds_nothing_up_and_is_cancelled_on_moving_on(explored, visit):
    page = settled(visit(explored))
    page.route("**/api/breakdown*", lambda route: None)  # It never answers.
    page.get_by_role("link", name="zorvex", exact=True).first.click()
    expect(page.locator(".plot")).to_be_visible()
    expect(page.locator(".breakdown")).to_have_attribute("aria-busy", "true")
    with page.expect_event("requestfailed", lambda request: "breakdown" in request.url):
        page.get_by_role("link", name="All topics").click()
    assert view_of(page) == {}


def test_a_sampled_answer_says_so(explored, visit):
    """Only a history of millions is sampled, so the answers are marked on their way."""

    def mark_sampled(route):
        route.fulfill(json=route.fetch().json() | {"sampled": True, "estimated": True, "once": None})

    page = settled(visit(explored))
    page.route(re.compile("api/(posts|breakdown)"), mark_sampled)
    page.get_by_role("link", name="quillo", exact=True).click()
    expect(page.locator("#examples")).to_contain_text("these come from a uniform sample")
    expect(page.locator("#examples .more")).to_contain_text("A sample of about 5 posts")
    expect(page.locator(".breakdown header")).to_contain_text(
        "Estimated from a uniform sample of the posts · At least"
    )


def test_behind_a_proxy_writing_controls_appear_only_with_the_token(explored, visit, own_topic):
    view = {"topic": own_topic("quillo awful")}
    page = settled(visit(explored, view, extra_http_headers={"Via": "1.1 proxy"}))
    controls = page.locator(".correct, .leave, .toolbar .button")
    expect(controls).to_have_count(0)
    page.get_by_text("Unlock editing").click()
    page.get_by_label("Token").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.locator("#toast")).to_contain_text("That token was not accepted")
    page.get_by_label("Token").fill(TOKEN)
    page.keyboard.press("Enter")
    page.get_by_role("link", name="Edit").click()
    page.get_by_label("Query").fill("quillo terrible")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#topic code")).to_have_text("quillo terrible")
    page.get_by_role("button", name="Forget the token").click()
    expect(controls).to_have_count(0)
