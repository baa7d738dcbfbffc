// A table that searches and sorts all its rows, and puts only one page of them into the document.

const PAGE_ROWS = 15;
const MOST_CHOICES = 30;
const LONG_TEXT = 40;
const NUMBER_FORMATS = { number: numberText, bytes: sizeText, added: addedText };

function tableCell(value, kind, largest) {
  if (value === null || value === "") return element("td");
  if (typeof value !== "number") {
    const swatch = kind === "role" && element("i", { class: "swatch", "data-role": value });
    return element("td", { class: kind === "text" && value.length > LONG_TEXT ? "long" : kind }, swatch, value);
  }
  const meter = largest > 0 && element("i", { class: "meter", style: `--share:${(100 * Math.abs(value)) / largest}%` });
  return element("td", { class: kind }, NUMBER_FORMATS[kind](value), meter);
}

// Padded numbers put `layer_2` before `layer_10`, far faster than a collator does.
function sortKey(value, kind) {
  if (kind in NUMBER_FORMATS) return typeof value === "number" ? value : -Infinity;
  return (value ?? "").toLowerCase().replace(/\d+/g, digits => digits.padStart(12, "0"));
}

function drawTable(root, { title, columns, rows }) {
  let order = rows.map((_, number) => number), found = order, first = 0, haystack;
  const metered = rows.length > 1 ? columns.findIndex(([, kind]) => kind === "bytes" || kind === "added") : -1;
  const amount = row => (typeof row[metered] === "number" ? row[metered] : 0);
  const largest = metered < 0 ? 0 : largestOf(rows.map(row => Math.abs(amount(row))));
  const name = title || root.closest("section").querySelector("h2").textContent;
  const body = element("tbody");
  const count = element("span", { role: "status" });
  const search = element("input", { type: "search", placeholder: "Search", "aria-label": `Search ${name}`, input: filter });
  const previous = element("button", { type: "button", click: () => turn(-PAGE_ROWS) }, "Previous");
  const next = element("button", { type: "button", click: () => turn(PAGE_ROWS) }, "Next");
  const headers = columns.map(([header, kind], column) =>
    element("th", { scope: "col", class: kind }, element("button", { type: "button", click: () => sort(column) }, header)));
  const choices = columns.flatMap(([header, kind], column) => {
    const values = kind === "role" || kind === "choice" ? [...new Set(rows.map(row => row[column]))].filter(Boolean) : [];
    if (values.length < 2 || values.length > MOST_CHOICES) return [];
    const options = values.sort().map(value => element("option", { value }, value));
    const any = element("option", { value: "" }, `any ${header}`);
    return [{ column, select: element("select", { "aria-label": header, change: filter }, any, ...options) }];
  });

  function show() {
    const page = found.slice(first, first + PAGE_ROWS);
    body.replaceChildren(...page.map(number => element("tr", {},
      ...rows[number].map((value, column) => tableCell(value, columns[column][1], column === metered && largest)))));
    const total = metered < 0 ? "" : `, ${sizeText(found.reduce((sum, number) => sum + amount(rows[number]), 0))} in all`;
    const range = `${numberText(first + 1)}–${numberText(first + page.length)} of ${numberText(found.length)}`;
    count.textContent = found.length ? range + total : "Nothing matches";
    previous.setAttribute("aria-disabled", first === 0);
    next.setAttribute("aria-disabled", first + PAGE_ROWS >= found.length);
  }

  function turn(by) {
    if (first + by >= 0 && first + by < found.length) first += by;
    show();
  }

  function filter() {
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const chosen = choices.filter(({ select }) => select.value);
    if (words.length) haystack ??= rows.map(row => row.filter(cell => typeof cell === "string").join(" ").toLowerCase());
    found = order.filter(number =>
      words.every(word => haystack[number].includes(word)) &&
      chosen.every(({ column, select }) => rows[number][column] === select.value));
    first = 0;
    show();
  }

  function sort(column) {
    const kind = columns[column][1], was = headers[column].getAttribute("aria-sort");
    const sign = (was ? was === "ascending" : kind in NUMBER_FORMATS) ? -1 : 1;
    const keys = rows.map(row => sortKey(row[column], kind));
    order = [...order].sort((a, b) => (keys[a] < keys[b] ? -sign : keys[a] > keys[b] ? sign : 0));
    for (const header of headers) header.removeAttribute("aria-sort");
    headers[column].setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    filter();
  }

  const table = element("table", { "aria-label": name }, element("thead", {}, element("tr", {}, ...headers)), body);
  root.append(element("div", { class: "scroll" }, table));
  if (rows.length > PAGE_ROWS) {
    root.prepend(element("div", { class: "toolbar" }, search, ...choices.map(({ select }) => select)));
    root.append(element("div", { class: "toolbar pager" }, count, previous, next));
  }
  show();
}
