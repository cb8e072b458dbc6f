import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

CHINESE_TEXT, ENGLISH_TEXT = "我喜欢喝茶。", "Where is the station?"
BLOCK_OTHER_HOSTS_FLAG = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"

pytestmark = pytest.mark.requires_programs("chromium")
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=[BLOCK_OTHER_HOSTS_FLAG])


@pytest.fixture
def open_page(browser):
    """Opens a page, and fails the test if it throws or sends a request to another host."""
    contexts, violations = [], []

    def open_in_new_context(client, path="/", locale="en-GB"):
        contexts.append(browser.new_context(locale=locale))
        page = contexts[-1].new_page()
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: violations.append(error))
        page.on(
            "console", lambda message: "Content Security Policy" in message.text and violations.append(message.text)
        )
        page.on(
            "request", lambda request: request.url.startswith((client.url, "data:")) or violations.append(request.url)
        )
        page.goto(client.url + path)
        return page

    yield open_in_new_context
    for context in contexts:
        context.close()
    assert not violations


def test_page_detects_and_swaps_the_direction(open_page, client, translator):
    page = open_page(client)
    for text, detected_label, target_code in [
        (CHINESE_TEXT, "Chinese (detected)", "en"),
        (ENGLISH_TEXT, "English (detected)", "zh"),
    ]:
        page.fill("#source", text)
        [translation] = translator.translate([text])
        expect(page.locator("#target")).to_have_text(translation)
        expect(page.locator("#from option:checked")).to_have_text(detected_label)
        expect(page.locator("#to")).to_have_value(target_code)
    page.select_option("#to", "zh-Hant")
    [traditional] = translator.translate([ENGLISH_TEXT], "zh-Hant")
    expect(page.locator("#target")).to_have_text(traditional)
    page.click("#swap")
    expect(page.locator("#source")).to_have_value(traditional)
    expect(page.locator("#target")).to_have_text(translator.translate([traditional])[0])
    page.click("#clear")
    expect(page.locator("#target")).to_be_empty()


def test_clicking_an_alternative_swaps_it_with_the_translation(open_page, client, translator):
    [detailed_translation] = translator.translate_in_detail([CHINESE_TEXT], alternatives=3)
    page = open_page(client)
    page.fill("#source", CHINESE_TEXT)
    buttons = page.locator("#alternatives button")
    expect(buttons).to_have_text([alternative.text for alternative in detailed_translation.alternatives])
    buttons.first.click()
    expect(page.locator("#target")).to_have_text(detailed_translation.alternatives[0].text)
    expect(buttons.first).to_have_text(detailed_translation.text)


def test_hovering_a_word_highlights_its_aligned_word(open_page, client):
    page = open_page(client)
    page.fill("#source", "😀😀😀 " + CHINESE_TEXT)  # one code point each, but two UTF-16 code units
    page.locator("#target span", has_text="tea").hover()
    expect(page.locator("#mirror .highlighted", has_text="茶")).to_have_count(1)
    page.hover("h1")
    expect(page.locator(".highlighted")).to_have_count(0)
    page.locator("#mirror span", has_text="茶").hover(force=True)  # the textarea covers it
    expect(page.locator("#target .highlighted", has_text="tea")).to_have_count(1)


def test_page_renders_markup_as_text(open_page, client):
    markup = "<img src=x onerror=alert(1)>"
    page = open_page(client)
    page.fill("#source", f"{CHINESE_TEXT}{markup}")
    expect(page.locator("#target")).to_contain_text(markup)
    assert page.locator("main img").count() == 0


def test_page_prompts_for_an_api_key_and_shows_errors(open_page, start_server, translator):
    page = open_page(start_server(api_key="correct-key", max_body=500), locale="zh-CN")
    page.fill("#source", CHINESE_TEXT)
    page.get_by_label("此服务器需要 API 密钥").fill("correct-key")
    page.press("#key", "Enter")
    expect(page.locator("#target")).to_have_text(translator.translate([CHINESE_TEXT])[0])
    page.fill("#source", CHINESE_TEXT * 100)
    expect(page.get_by_role("alert")).to_contain_text("over the limit of 500 bytes")


def test_api_documentation_loads_without_other_hosts(open_page, client):
    expect(open_page(client, "/docs").locator(".opblock-summary-path").first).to_contain_text("translate")
