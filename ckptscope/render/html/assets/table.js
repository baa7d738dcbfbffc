// A table that searches and sorts all its rows, and puts only one page of them into the document.
// A cell is a string, [text, number], {text, status}, {meter} or {spark}.

const PAGE_ROWS = 15;
const MOST_CHOICES = 12;
const LONG_TEXT = 20;
const FEWEST_SORTED = 5;

const textOf = cell => (typeof cell === "string" ? cell : cell[0] ?? cell.text ?? "");
const amountOf = cell => (Array.isArray(cell) ? cell[1] ?? Infinity : cell.meter ?? parseFloat(textOf(cell).replaceAll(",", "")));

function sparkline(levels) {
  const x = number => 1 + (78 * number) / Math.max(1, levels.length - 1);
  const d = levels.map((level, n) => (level === null ? "" : `${n && levels[n - 1] !== null ? "L" : "M"}${x(n)},${15 - 14 * level}`));
  const broken = levels.map((level, n) => level === null && element("line", { x1: x(n), x2: x(n), y1: 0, y2: 16 }));
  return element("svg", { class: "spark", "aria-hidden": true }, element("path", { d: d.join("") }), ...broken);
}

function tableCell(cell, [header, kind]) {
  const text = textOf(cell), classes = [kind];
  let content = [text];
  if (cell.meter !== undefined) content = [element("i", { class: "meter", style: `--share:${100 * cell.meter}%` })];
  else if (cell.spark) content = [sparkline(cell.spark)];
  else if (cell.status) content = [element("b", { class: `marked ${cell.status}` }, text)];
  else if (header === "role" && text) content.unshift(element("i", { class: "swatch", "data-role": text }));
  if (text.length > LONG_TEXT) classes.push("long");
  return element("td", { class: classes.join(" "), "data-header": header || null }, ...content);
}

// Padded numbers put `layer_2` before `layer_10`, far faster than a collator does.
function sortKey(cell, kind) {
  if (kind === "text") return textOf(cell).toLowerCase().replace(/\d+/g, digits => digits.padStart(12, "0"));
  const amount = amountOf(cell);
  return Number.isNaN(amount) ? -Infinity : amount;
}

function searchBox(name, onChange) {
  const input = element("input", { type: "search", placeholder: "Search", "aria-label": `Search ${name}`, input: changed });
  const clear = element("button", { type: "button", "aria-label": "Clear the search", hidden: "", click: reset }, "✕");
  function changed() {
    clear.hidden = !input.value;
    onChange();
  }
  function reset() {
    input.value = "";
    changed();
    input.focus();
  }
  return { input, box: element("span", { class: "search" }, input, clear) };
}

function drawTable(root, { columns, rows, total }) {
  let order = rows.map((_, number) => number), found = order, first = 0, haystack;
  const summed = columns.findLastIndex(([, kind]) => kind === "bytes");
  const isTree = rows.some(row => textOf(row[0]).startsWith(" "));
  const name = titleOf(root);
  const body = element("tbody");
  const count = element("span", { role: "status" });
  const search = searchBox(name, filter);
  const previous = element("button", { type: "button", click: () => turn(-PAGE_ROWS) }, "Previous");
  const next = element("button", { type: "button", click: () => turn(PAGE_ROWS) }, "Next");
  const headers = columns.map(([header, kind], column) => element("th", { scope: "col", class: kind },
    header && !isTree && rows.length >= FEWEST_SORTED ? element("button", { type: "button", click: () => sort(column) }, header) : header));
  const choices = columns.flatMap(([header, kind], column) => {
    const values = header && kind === "text" ? [...new Set(rows.map(row => textOf(row[column])))].filter(Boolean) : [];
    const isChoice = values.length > 1 && values.length <= Math.min(MOST_CHOICES, rows.length / 3);
    if (!isChoice || !values.every(value => /^[a-z][\w -]{0,24}$/i.test(value))) return [];
    const options = values.sort().map(value => element("option", { value }, value));
    const any = element("option", { value: "" }, `any ${header}`);
    return [{ column, select: element("select", { "aria-label": header, change: filter }, any, ...options) }];
  });

  function show() {
    const page = found.slice(first, first + PAGE_ROWS);
    body.replaceChildren(...page.map(number => element("tr", {}, ...rows[number].map((cell, n) => tableCell(cell, columns[n])))));
    const facts = [`${numberText(first + 1)}–${numberText(first + page.length)} of ${numberText(found.length)}`];
    if (summed >= 0 && !isTree) facts.push(`${sizeText(found.reduce((sum, n) => sum + (rows[n][summed][1] * 1 || 0), 0))} in all`);
    if (total > rows.length) facts.push(`from the first ${numberText(rows.length)} of ${numberText(total)} rows`);
    count.textContent = found.length ? facts.join(", ") : "Nothing matches";
    previous.setAttribute("aria-disabled", first === 0);
    next.setAttribute("aria-disabled", first + PAGE_ROWS >= found.length);
    fit();
  }

  // A table that is wider than its place gives each row several lines, so that no column hides behind the edge.
  function fit() {
    root.classList.remove("stacked");
    if (!root.clientWidth) return;
    root.classList.toggle("stacked", table.offsetWidth > root.clientWidth + 1);
  }

  function turn(by) {
    if (first + by >= 0 && first + by < found.length) first += by;
    show();
  }

  function filter() {
    const words = search.input.value.toLowerCase().split(/\s+/).filter(Boolean);
    const chosen = choices.filter(({ select }) => select.value);
    if (words.length) haystack ??= rows.map(row => row.map(textOf).join(" ").toLowerCase());
    found = order.filter(number =>
      words.every(word => haystack[number].includes(word)) &&
      chosen.every(({ column, select }) => textOf(rows[number][column]) === select.value));
    first = 0;
    show();
  }

  function sort(column) {
    const kind = columns[column][1], was = headers[column].getAttribute("aria-sort");
    const sign = (was ? was === "ascending" : kind !== "text") ? -1 : 1;
    const keys = rows.map(row => sortKey(row[column], kind));
    order = [...order].sort((a, b) => (keys[a] < keys[b] ? -sign : keys[a] > keys[b] ? sign : 0));
    for (const header of headers) header.removeAttribute("aria-sort");
    headers[column].setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    filter();
  }

  const head = columns.some(([header]) => header) && element("thead", {}, element("tr", {}, ...headers));
  const table = element("table", { "aria-label": name }, head, body);
  root.append(table);
  if (rows.length > PAGE_ROWS) {
    root.prepend(element("div", { class: "toolbar" }, search.box, ...choices.map(({ select }) => select)));
    root.append(element("div", { class: "toolbar pager" }, count, previous, next));
  }
  drawToWidth(root, show);
}
