"use strict";
// Text from a report enters the page only as text nodes and attribute values, through `element`.

const SVG_TAGS = new Set(["svg", "path", "line", "circle", "rect", "text"]);

function element(tag, attributes = {}, ...children) {
  const node = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value !== null) node.setAttribute(name, value);
  }
  node.append(...children.filter(Boolean));
  return node;
}

function sizeText(bytes) {
  const units = ["B", "kB", "MB", "GB", "TB", "PB", "EB"];
  let value = Math.abs(bytes), unit = 0;
  for (; value >= 999.95 && unit < units.length - 1; unit++) value /= 1000;
  return `${bytes < 0 ? "−" : ""}${unit ? value.toFixed(1) : value} ${units[unit]}`;
}

const addedText = bytes => (bytes > 0 ? "+" : "") + sizeText(bytes);

function numberText(value) {
  const size = Math.abs(value);
  if (Number.isSafeInteger(value)) return value.toLocaleString("en-US");
  return size >= 1e6 || size < 1e-4 ? value.toExponential(2) : String(Number(value.toPrecision(4)));
}

function percentText(part, whole) {
  const share = (100 * part) / (whole || 1);
  return share > 0 && share < 1 ? "<1%" : share > 99 && share < 100 ? ">99%" : `${Math.round(share)}%`;
}

const largestOf = values => values.reduce((a, b) => Math.max(a, b), -Infinity);

// The heading that a block stands under.
function titleOf(node) {
  let before = node.previousElementSibling;
  while (before && !before.matches("h2, h3")) before = before.previousElementSibling;
  return (before ?? node.closest("details").firstElementChild).textContent;
}

// Draws now, and again whenever the width changes.
function drawToWidth(node, draw) {
  let width = node.clientWidth;
  draw();
  new ResizeObserver(() => {
    // In the next frame, since drawing may change the height that is being observed.
    if (width !== node.clientWidth) requestAnimationFrame(draw);
    width = node.clientWidth;
  }).observe(node);
}

const ruler = element("canvas").getContext("2d");
ruler.font = `600 12px ${getComputedStyle(document.body).fontFamily}`;

// Names differ most at their ends.
function tail(label, width) {
  const room = width - 15;
  if (ruler.measureText(label).width <= room) return label;
  let kept = label.slice(-Math.ceil(width / 3));
  while (kept && ruler.measureText("…" + kept).width > room) kept = kept.slice(1);
  return "…" + kept;
}
