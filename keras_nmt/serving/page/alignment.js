// Highlighting of aligned words. Text is inserted only as text nodes, never as HTML.

const linksBySpan = new WeakMap();

// Render `text` in `element`, with a span for each range that the `side` ("source" or "target") of a link covers.
export function renderText(element, text, links = [], side = "target") {
  const codePoints = Array.from(text); // link ranges count code points, but string indices count UTF-16 code units
  const offsets = [0, codePoints.length, ...links.flatMap((link) => link[side])];
  const boundaries = [...new Set(offsets)].sort((a, b) => a - b);
  const children = boundaries.slice(1).map((end, index) => {
    const start = boundaries[index];
    const substring = codePoints.slice(start, end).join("");
    const coveringLinks = links.filter((link) => link[side][0] <= start && end <= link[side][1]);
    if (!coveringLinks.length) return substring;
    const span = document.createElement("span");
    span.textContent = substring;
    linksBySpan.set(span, coveringLinks);
    return span;
  });
  element.replaceChildren(...children);
}

export function enableHoverHighlighting(container) {
  let activeSpan;
  const setActiveSpan = (hoveredSpan) => {
    if (hoveredSpan === activeSpan) return;
    activeSpan = hoveredSpan;
    const activeLinks = linksBySpan.get(activeSpan) ?? [];
    for (const span of container.querySelectorAll(".text span")) {
      span.classList.toggle("highlighted", linksBySpan.get(span).some((link) => activeLinks.includes(link)));
    }
  };
  // The source's spans are behind the textarea, so they receive no pointer events.
  const handlePointerEvent = ({ clientX, clientY }) =>
    setActiveSpan(document.elementsFromPoint(clientX, clientY).find((element) => linksBySpan.has(element)));
  container.addEventListener("pointermove", handlePointerEvent);
  container.addEventListener("pointerdown", handlePointerEvent);
  container.addEventListener("mouseleave", () => setActiveSpan(undefined));
}
